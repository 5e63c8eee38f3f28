"""Chroma's own embedding function, on the files of Longhold's default model, which is the same."""

import tokenizers
from chromadb.utils.embedding_functions import ONNXMiniLM_L6_V2


def lay_out_model(root):
    """As Chroma expects it."""
    import longhold  # only here, so that a program that times Chroma does not load it
    from longhold.adapters.models.hub import TOKENIZER, graph_in

    model = longhold.fetch_model()
    (root / "onnx").mkdir(parents=True, exist_ok=True)
    for name, source in {"model.onnx": graph_in(model), TOKENIZER: model / TOKENIZER}.items():
        (root / "onnx" / name).unlink(missing_ok=True)
        (root / "onnx" / name).symlink_to(source)


def embedding_function(root):
    """The files come without Chroma's archive, so it must not look for that."""
    ONNXMiniLM_L6_V2.DOWNLOAD_PATH, ONNXMiniLM_L6_V2._download_model_if_not_exists = root, lambda self: None
    if not tokenizers.__version__.startswith("0."):  # Chroma cannot set up a later one
        ONNXMiniLM_L6_V2.tokenizer = tokenizers.Tokenizer.from_file(f"{root}/onnx/tokenizer.json").compile()
    return ONNXMiniLM_L6_V2(["CPUExecutionProvider"])
