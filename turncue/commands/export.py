from pathlib import Path
from typing import Annotated

import typer


def export(
    run: Annotated[Path, typer.Argument(metavar="RUN", help="A folder from `turncue train`.")],
    output: Annotated[Path, typer.Option("-o", "--output", metavar="MODEL.tflite")],
) -> None:
    """Quantise a run to int8, check it, and write it with its card."""
    from msgspec.structs import replace

    from edge import model_file
    from export.int8 import to_int8
    from firmware_protocol.errors import InputError
    from training import run as runs

    if output.exists() and not model_file.is_model(str(output)):
        raise InputError(f"{output}: it exists, and is not a model. Choose another name.")
    network, card, calibration, validation, target = runs.load(run)
    try:
        content = to_int8(network, replace(card, name=output.stem), calibration, validation, target)
    except InputError as error:
        raise InputError(f"{run}: {error}") from error
    model_file.write(output, content)
    quality = model_file.read(output)[1].quality
    print(
        f"{output}: {len(content) / 1000:.0f} kB. AUC on the validation wearers: "
        f"{quality['int8_auc']:.3f} in int8, {quality['float_auc']:.3f} in float."
    )
