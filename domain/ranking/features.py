"""What ranking knows of a memory and of a question besides their terms, as bits."""

QUESTION_MARKS = "?\uff1f\u061f"

# Of a memory, set when it is indexed.
SPOKEN = 1 << 0  # it has a speaker
BY_ASSISTANT = 1 << 1
ASKS = 1 << 2  # it holds a question, so the next turn is likely the answer
ONLY_ASKS = 1 << 3  # it is one question and nothing else
TELLS_TIME = 1 << 4
TELLS_PLACE = 1 << 5
TELLS_NUMBER = 1 << 6
TELLS_NAME = 1 << 7
TELLS_CHANGE = 1 << 8  # "moved", "switched", "no longer"
TELLS_HABIT = 1 << 9  # a habit, a taste or a rule, which holds until it is taken back
ABOUT_SPEAKER = 1 << 10  # in the first person
TERMS_SHIFT = 24  # the bits from here count the telling terms of a memory that asks

# Of both: a bit for each matter that people report changes in, such as where one lives.
MATTERS_SHIFT = 16
MATTERS = 0xFF << MATTERS_SHIFT

# Of a question.
ANY = 1 << 0
FOR_USER = 1 << 1  # about the one who asks: "when is my flight?"
FOR_ASSISTANT = 1 << 2  # about what the assistant said: "what did you suggest?"
FOR_TIME = 1 << 3
FOR_PLACE = 1 << 4
FOR_NUMBER = 1 << 5
FOR_NOW = 1 << 6  # it says so: "now", "currently"
FOR_PRESENT = 1 << 7  # it has no verb in a past tense
FOR_ANSWER = 1 << 8  # it wants an answer, and not to know what was asked
FOR_OWN_PAST = 1 << 9  # about what the one who asks said or did: "what did I say?"
