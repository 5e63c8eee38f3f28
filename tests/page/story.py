"""What an agent remembers about Dana: a little of everything that the page shows."""

from datetime import UTC, datetime, timedelta

NAMESPACE = "dana"
TRIP = (
    "Notes from the planning call. Dana wants to spend the first week of June on Madeira with her sister "
    "Ines. They would fly from Lisbon on the Saturday, and stay in Funchal near the old town. Ines prefers a "
    "flat with a kitchen to a hotel, and both want a car for at least three days. The budget is about 1,400 "
    "euros each, flights included. They hope to walk the levada from Rabacal and to see the sunrise from "
    "Pico do Arieiro, if the weather allows it. Dana gets seasick, so the boat trip to see dolphins is out. "
    "For the last evening she asked for a restaurant with a vegetarian tasting menu and a view of the "
    "harbour. Her passport runs out in August, which is late enough, but she wants a reminder to renew it."
)
SESSIONS = {
    ("dinner-plans", 1): [
        ("user", "Can you find somewhere to eat on Friday? Ines is coming too."),
        ("assistant", "Terra is vegetarian, near your flat, and has a table at 20:00. Shall I book it?"),
        ("user", "Yes please. Tell them about the peanuts."),
    ],
    ("rehearsals", 4): [
        ("user", "Orchestra has moved to Thursdays, so keep those evenings free."),
        ("assistant", "Done. Thursdays from 18:30 are blocked until the spring concert."),
    ],
}


def tell(store):
    now = datetime.now(UTC)

    def remember(id, days_ago, text, **fields):
        store.remember(text, id=id, namespace=NAMESPACE, created_at=now - timedelta(days_ago), **fields)

    fact = {"kind": "semantic"}
    remember("allergy", 210, "Dana is allergic to peanuts", tier="identity_core", importance=1, tags=["food"])
    remember("porto", 200, "Dana lives in Porto, near the river", tags=["home"], **fact)
    remember("cello", 120, "Dana plays the cello in an amateur orchestra", tags=["music"], **fact)
    remember("diet", 90, "Dana does not eat meat or fish", importance=0.8, tags=["food"], **fact)
    remember("parcel", 30, "A parcel waits at the post office", expires_at=now - timedelta(20))
    remember("trip", 12, TRIP, tags=["travel", "family"])
    remember("keys", 9, "I got the keys to the Lisbon flat today!", speaker="user")
    lisbon = {"sources": ["keys"], "supersedes": "porto", "metadata": {"confirmed": False}, **fact}
    remember("lisbon", 8, "Dana lives in Lisbon, in a rented room", tags=["home"], **lisbon)
    edit = {
        "text": "Dana lives in Lisbon, in her own flat",
        "importance": 0.7,
        "metadata": {"confirmed": True},
    }
    store.update("lisbon", namespace=NAMESPACE, **edit)
    store.reinforce("lisbon", namespace=NAMESPACE)
    for (session, days_ago), turns in SESSIONS.items():
        for at, (speaker, text) in enumerate(turns):
            remember(f"{session}-{at}", days_ago - at / 1e5, text, session=session, speaker=speaker)
    store.remember("Sam reviews the deploy checklist on Mondays", namespace="sam")
    store.sync()
