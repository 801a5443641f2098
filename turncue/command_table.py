"""The commands, in the order that --help lists them."""

import typer

from .commands import (
    conform,
    convert,
    demo,
    doctor,
    enrol,
    erase,
    evaluate,
    export,
    inspect,
    plot,
    raters,
    replay,
    run,
    scan,
    simulate,
    sniff,
    study,
    train,
    tune,
    watch,
)

app = typer.Typer(
    help="Who is speaking, and who is about to, from the badges that people wear.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for command in (
    demo.demo,
    run.run,
    doctor.doctor,
    watch.watch,
    scan.scan,
    simulate.simulate,
    replay.replay,
    inspect.inspect,
    convert.convert,
    plot.plot,
    erase.erase,
    enrol.enrol,
    raters.raters,
    train.train,
    export.export,
    evaluate.evaluate,
    sniff.sniff,
    conform.conform,
    tune.tune,
):
    app.command()(command)
app.add_typer(study.study, name="study")
