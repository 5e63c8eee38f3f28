"""What a stemmer does not know about English."""

# Words that say how a question is put, and not what it is about.
STOP_WORDS = frozenset(
    """
    a about after again all also am an and any are as at be because been before being between both but by
    can could did do does doing done during each for from had has have having he her here hers herself him
    himself his how i if in into is it its itself just many may me might more most much must my myself no
    nor not of off on only or other our ours ourselves out over own same shall she should so some such than
    that the their theirs them themselves then there these they this those through to too under until up us
    very was we were what when where which while who whom whose why will with would you your yours yourself
    """.split()  # noqa: SIM905
)

# Words that a question may be wrapped in.
COURTESIES = """
    hi hey hello sorry please thanks thank ok okay remind tell know remember recall forgot wonder wait quick
    question actually exactly anyway now currently
"""

# News of a change seldom has the question's words ("moved" for "live"), but does have one of the same matter.
MATTERS = (
    "live reside home address city town move relocate house flat apartment",
    "work job employer employed company career role position hired joined promoted resigned",
    "drive car van bike vehicle",
    "use phone laptop editor tool switched migrated upgraded",
    "study degree course university school enrolled",
    "dating partner married girlfriend boyfriend wife husband divorced engaged",
    "eat drink diet vegan vegetarian",
)

# "What did she buy?" is answered by "I bought". Forms that are as often other words are left out.
_IRREGULAR = """
    awake awoke awoken, beat beaten, become became, begin began begun, bend bent, bite bitten, bleed bled,
    blow blew blown, break broke broken, breed bred, bring brought, build built, burn burnt, buy bought,
    catch caught, choose chose chosen, come came, deal dealt, dig dug, draw drew drawn, dream dreamt,
    drink drank drunk, drive drove driven, eat ate eaten, fall fell fallen, feed fed, feel felt,
    fight fought, find found, flee fled, fly flew flown, forbid forbade forbidden, forget forgot forgotten,
    forgive forgave forgiven, freeze froze frozen, get got gotten, give gave given, go went gone goes,
    grow grew grown, hang hung, hear heard, hide hid hidden, hold held, keep kept, know knew known, lay laid,
    lead led, learn learnt, leave left, lend lent, lose lost, make made, mean meant, meet met,
    overcome overcame, pay paid, rebuild rebuilt, rewrite rewrote rewritten, ride rode ridden, ring rang,
    rise risen, run ran, say said, see saw seen, seek sought, sell sold, send sent, shake shook shaken,
    shoot shot, show shown, shrink shrank shrunk, sing sang sung, sink sank sunk, sit sat, sleep slept,
    slide slid, speak spoke spoken, spend spent, spin spun, stand stood, steal stole stolen, stick stuck,
    sting stung, strike struck, swear swore sworn, sweep swept, swim swam swum, swing swung, take took taken,
    teach taught, tear tore torn, tell told, think thought, throw threw thrown, undergo underwent undergone,
    understand understood, wake woke woken, wear wore worn, weep wept, win won, withdraw withdrew withdrawn,
    write wrote written,
    child children, foot feet, goose geese, half halves, knife knives, man men, mouse mice, person people,
    shelf shelves, thief thieves, tooth teeth, wife wives, wolf wolves, woman women
"""
BASE_FORMS = {form: base for base, *forms in map(str.split, _IRREGULAR.split(",")) for form in forms}
