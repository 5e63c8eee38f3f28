"""Short facts, as an agent notes them, and questions about them. Written and labelled by a model."""
# ruff: noqa: E501

from datetime import UTC, datetime, timedelta

from locomo import Conversation, Question, Turn

# A fact, then its questions. One that starts with * is from today, and the others are two months old.
PERSON = """
User cannot digest lactose | which dairy products are a problem? | any food intolerance to mention tonight?
User teaches chemistry at a secondary school | what does the user do for a living? | where does the user work?
User's son Elias turned seven in October | how old is the user's child? | does the user have a family?
User rides a cargo bike to work | how does the user commute? | how should I get to the office today?
User is afraid of flying | does the user have any phobias? | why not book a plane ticket?
User wears contact lenses | does the user have poor eyesight?
User keeps two cats, Miso and Pixel | what are the names of the user's pets? | which animals need feeding today?
User is saving for a house deposit | what are the user's financial goals?
User prefers trains to buses | what public transport does the user like?
User wants replies without emoji | how should I format my answers? | writing style preferences
User's mother lives in Gdansk | where do the user's parents live?
User runs ten kilometres on Sundays | what exercise does the user get? | favourite sport
User is learning Japanese | which language is the user studying?
User drinks oolong tea and no coffee | what hot beverage should I order? | favourite drink
User has asthma and carries an inhaler | any medical conditions? | what health issues matter on a hike this week?
User's partner is an architect called Noor | who is the user married to? | what is Noor's job?
User reads mostly science fiction | what books does the user like? | recommend a novel for tonight
User sings in a choir on Thursdays | what musical hobbies does the user have?
User goes to bed at ten | what is the user's sleep schedule?
User rents a flat in Leeds | which city does the user live in? | home address
User does not eat pork | dietary restrictions | what meat should I leave out today?
User's laptop is a ThinkPad running Fedora | which operating system does the user have? | what computer is it?
User was born on 3 February 1988 | when is the user's birthday?
User grows tomatoes on the balcony | does the user like gardening?
User supports Arsenal | favourite football team
The lift in the building does not work
The food bank needs volunteers
A live stream of the concert starts at eight
The book shelf was delivered
The style guide has moved to the wiki
The team lunch was postponed
Sleep mode on the monitor is broken
The public library is closed for repairs
*Returned a parcel at the post office
*Replaced the kitchen light bulb
*Answered the landlord's email | did I get back to the owner of the flat today?
*Paid the water bill | what did I pay today?
*Cleaned out the garage
*Had soup for lunch | what did I eat today?
Had a burrito for lunch
Paid the phone bill
"""
PROJECT = """
Deploys go out through Argo on merge to main | how do we release to production?
Secrets are kept in Vault, never in the repository | where are passwords stored? | how to handle API keys
The orders table is partitioned by month | how is the orders table laid out?
Priya reviews every schema change | who approves database migrations?
Retries use exponential backoff with jitter | what happens when a request fails?
The mobile app is written in Kotlin | which language is the Android client in?
Logs are kept for thirty days | what is the retention period?
Upgrading redis to 6.2 fixed the timeouts | what did redis 6.2 change?
Upgrading redis to 2.6 was before our time
The primary is at 10.4.0.17 | what runs on 10.4.0.17?
The replica is at 10.0.4.17 | what runs on 10.0.4.17?
E1102 means that the licence has expired | what is E1102?
E1120 means that the disk is full | error E1120
load_profile returns None for a deleted account | why does loadProfile give nothing?
The on-call rota changes on Mondays | when does the pager duty switch?
Customers in Germany need invoices with a VAT number | tax requirements for billing
Tests must pass without a network | can the test suite call the internet?
We chose Postgres over Mongo for its transactions | why this database?
The landing page takes four seconds to load | which part of the site is slow? | performance problems
The board set the 2031 hiring budget at two million | what is the hiring budget in 2031?
The hiring budget was frozen last time
Images are resized by a background worker | where are thumbnails made?
The API allows 100 requests a minute | what is the rate limit?
The release party is at the usual place
The period of notice is three months
The slow cooker in the office kitchen is Ben's
*Rotated the staging certificate | what did we do to TLS today?
*Closed three stale tickets
*Renamed the analytics channel
"""


def load():
    """Each set twice: as lone facts, and as the notes of one session."""
    sets = {"person": PERSON, "project": PROJECT}
    return [_notes(name, text, session) for name, text in sets.items() for session in (None, "notes")]


def _notes(name, text, session):
    turns, questions, now = [], [], datetime.now(UTC)
    for at, line in enumerate(text.strip().splitlines()):
        fact, *asked = line.split(" | ")
        age = timedelta(days=0 if fact.startswith("*") else 60, microseconds=1000 - at)
        turns.append(Turn(str(at), fact.removeprefix("*"), session, now - age))
        questions += [
            Question(each, "in a session" if session else "alone", frozenset([str(at)])) for each in asked
        ]
    return Conversation(f"{name} {session}", turns, questions)
