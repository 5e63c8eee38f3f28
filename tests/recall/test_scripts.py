"""Keywords in every script, through a store with no embedder."""

# ruff: noqa: RUF001
import pytest

# Two texts, each with a query that must find it and not the other.
PAIRS = {
    "arabic article": ("قرأت الكتاب أمس", "كتاب", "حجزت الفندق اليوم", "فندق"),
    "arabic particles": ("ضاع القلم والكتاب", "كتاب", "سافرت بالسيارة", "سيارة"),
    "arabic two particles": ("وبالكتاب نتعلم", "كتاب", "ذهبت للمدرسة", "مدرسة"),
    "arabic in the query": ("هذا كتاب جديد", "والكتاب", "هذا فندق قديم", "بالفندق"),
    "arabic endings": ("فقدت كتابها", "الكتاب", "عندهم سيارات", "السيارة"),
    "arabic digits": ("غرفة ٢٠٤", "204", "غرفة 517", "۵۱۷"),
    "persian plural": ("کتاب\u200cها را خواندم", "کتاب", "خانه\u200cهای بزرگ", "خانه"),
    "persian letters": ("کتابهای تازه", "كتاب", "ايران زيباست", "ایران"),
    "hebrew prefixes": ("קראתי את הספר", "ספר", "נשארנו ובבית חם", "בית"),
    "hebrew in the query": ("ספרים חדשים", "והספר", "ראינו את הים", "ים"),
    "russian": ("Я читал книгу", "книги", "Мы живём в Москве", "Москва"),
    "russian short i": ("Около музея", "музей", "В красном платье", "красный"),
    "ukrainian": ("Я читаю книжку", "книжка", "Мешкаю в Одесі", "Одеса"),
    "greek": ("Διάβασα τα βιβλία", "βιβλίο", "Στους δρόμους", "ΔΡΟΜΟΣ"),
    "armenian": ("Կարդացի գիրքը", "գիրք", "Ապրում եմ քաղաքում", "քաղաք"),
    "georgian": ("წიგნში წერია", "წიგნი", "თბილისში ვცხოვრობ", "თბილისი"),
    "hindi": ("मैंने किताबें पढ़ीं", "किताब", "लड़कों ने खेला", "लडका"),
    "nepali": ("किताबहरू किनें", "किताब", "विद्यालयमा छु", "विद्यालय"),
    "bengali": ("আমি বইটি পড়েছি", "বই", "কলকাতায় থাকি", "কলকাতা"),
    "gujarati": ("પુસ્તકો વાંચ્યાં", "પુસ્તક", "ઘરમાં છું", "ઘર"),
    "punjabi": ("ਕਿਤਾਬਾਂ ਪੜ੍ਹੀਆਂ", "ਕਿਤਾਬ", "ਸਕੂਲਾਂ ਵਿੱਚ", "ਸਕੂਲ"),
    "tamil": ("புத்தகங்கள் வாங்கினேன்", "புத்தகம்", "சென்னையில் இருக்கிறேன்", "சென்னை"),
    "telugu": ("పుస్తకాలు చదివాను", "పుస్తకం", "హైదరాబాదులో ఉన్నాను", "హైదరాబాదు"),
    "kannada": ("ಪುಸ್ತಕವನ್ನು ಓದಿದೆ", "ಪುಸ್ತಕ", "ಬೆಂಗಳೂರಿನಲ್ಲಿ ಇದ್ದೇನೆ", "ಬೆಂಗಳೂರು"),
    "malayalam": ("പുസ്തകങ്ങൾ വായിച്ചു", "പുസ്തകം", "കേരളത്തിൽ പോയി", "കേരളം"),
    "sinhala": ("පොතක් කියෙව්වා", "පොත", "ගෙදරට ගියා", "ගෙදර"),
    "tibetan": ("ངས་དཔེ་ཆ་བཀླགས།", "དཔེ་ཆ", "ཁོའི་ཁང་པ།", "ཁོ"),
    "amharic": ("መጽሐፉን፡አነበብኩ።", "መጽሐፍ", "በቤቱ ውስጥ", "ቤት"),
    "korean": ("도서관에서 만나요", "도서관", "책을 읽었다", "책"),
    "japanese": ("ホテルを予約した", "ﾎﾃﾙ", "コーヒーが好き", "コーヒー"),
    "thai and khmer": ("ฉันไปห้องสมุด", "ห้องสมุด", "ខ្ញុំអានសៀវភៅ", "សៀវភៅ"),
    "two scripts in a word": ("עובדת בGoogle", "google", "пишу на Pythonе", "python"),
    "turkish": ("İstanbul'da yaşıyorum", "istanbul", "Diyarbakır’da kaldım", "DİYARBAKIR"),
    "turkish in the query": ("İstanbul'da yaşıyorum", "İSTANBUL'a", "Ankara'ya gittim", "Ankara'da"),
    "french": ("près de l’hôtel", "hotel", "devant l'école", "l'école"),
    "italian": ("la storia dell'arte", "arte", "il sapore dellʼacqua", "dell'acqua"),
    "emoji": ("Launches are marked 🚀", "🚀", "Faults are marked 🐛", "🐛"),
    "emoji glued": ("launch🚀🎉today", "🎉", "fault🐛", "fault"),
    "skin tones": ("Approved 👍🏽", "👍", "Refused 👎", "👎🏽"),
    "variation selectors": ("Loved ❤\ufe0f", "❤", "Warned ⚠", "⚠\ufe0f"),
    "joined emoji": ("Pilot 👩🏽\u200d🚀", "👩\u200d🚀", "Cook 👨\u200d🍳", "🍳"),
    "flags": ("Trip 🇪🇸🇫🇷", "🇫🇷", "Trip 🇸🇪", "🇸🇪"),
    "keycaps": ("Press #\ufe0f\u20e3", "#\u20e3", "Press *\ufe0f\u20e3", "*\ufe0f\u20e3"),
    "currency": ("It cost 20€", "€", "It cost ￥20", "¥"),
    "signs": ("See §12", "§", "It tends to ∞", "∞"),
    "escapes": ("apples\\nbananas", "bananas", "C:\\new\\table", "table"),
}


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("kind", PAIRS)
def test_each_query_finds_its_text_alone(store, kind, order):
    texts, queries = PAIRS[kind][::2], PAIRS[kind][1::2]
    store.remember_many([{"text": text} for text in texts[::order]])
    for text, query in zip(texts, queries, strict=True):
        assert [hit.memory.text for hit in store.recall(query)] == [text]


@pytest.mark.parametrize("order", [1, -1])
def test_a_joined_emoji_comes_before_its_parts(store, order):
    texts = ["Sign 👩\u200d🚀", "Sign 👩 🚀"]
    store.remember_many([{"text": text} for text in texts[::order]])
    assert [hit.memory.text for hit in store.recall("👩\u200d🚀")] == texts
