"""The options that choose cells, which every command that reads a cube takes."""

from typing import Annotated

import typer

WhereOption = Annotated[
    list[str] | None,
    typer.Option(
        "--where",
        metavar="K=V",
        help="Such as ratio=0.2, k=1,3, noise_rate=0.1..0.3, 'dataset!=iris' or 'algorithm=knn-*'.",
    ),
]
SpecOption = Annotated[
    str | None, typer.Option("--spec", metavar="SPEC", help="Keep only the cells that this spec or preset asks for.")
]
