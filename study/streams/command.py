"""``gazelab streams``."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from stimuli_tools.common.errors import InputError, require
from stimuli_tools.common.files import refuse_target
from study.cli.console import conclude, err, out, warn
from study.cli.options import Jobs, Scheduler, Seed, StudyPath, workers

if TYPE_CHECKING:
    from analysis.streams.mechanisms.base import Mechanism
    from analysis.streams.reading import ReadOptions
    from analysis.streams.tracks import Kind
    from stimuli_tools.common.workers import Workers

command = typer.Typer(
    help="Privatise gaze and body streams, and measure who can still be re-identified.",
    no_args_is_help=True,
)

Use = Literal["casual", "competitive"]
Files = Annotated[
    list[Path],
    typer.Argument(
        metavar="FILE...",
        help="A dataset or study; or tables, GazeBaseVR files, .bsor replays, or folders of them.",
    ),
]
Columns = Annotated[
    list[str] | None,
    typer.Option(
        metavar="OURS=THEIRS",
        help="Say which of your columns is subject, recording, t_ms or t_s, gaze_x_deg or "
        "gaze_x_px (and y), gaze_valid, gaze_object, or head_px ... right_qw. "
        "'head_p*=hmd_pos_*' maps a group. import's names work too: participant, trial, time_ms, "
        "x_px, y_px.",
    ),
]
TimeUnit = Annotated[
    list[str] | None,
    typer.Option("--unit", metavar="time=UNIT", help="The unit of time_ms: s, ms, us or ns."),
]
RigFile = Annotated[
    Path | None, typer.Option(metavar="FILE", help="A rig.toml, for a table with gaze in pixels.")
]
Centimetres = Annotated[
    bool, typer.Option("--centimetres", help="The table's positions are in centimetres.")
]
MaskFile = Annotated[Path | None, typer.Option(metavar="FILE", help="A trained motion mask.")]
DmmFolder = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="The folder of Deep Motion Masking's released weights."),
]
AuditFolder = Annotated[
    Path | None, typer.Option(metavar="DIR", help="An audit, which sets the slider's ends.")
]


@command.command()
def audit(
    files: Files,
    folder: Annotated[
        Path, typer.Option("--out", metavar="DIR", help="The folder for the audit.")
    ] = Path("streams-audit"),
    use: Annotated[
        Use | None, typer.Option(help="Whose limits to keep to.", show_default="both")
    ] = None,
    column: Columns = None,
    unit: TimeUnit = None,
    rig: RigFile = None,
    centimetres: Centimetres = False,
    enrol: Annotated[
        int | None,
        typer.Option(min=1, help="A person's recordings in the gallery.", show_default="half"),
    ] = None,
    chimera: Annotated[
        bool, typer.Option("--chimera", help="Join people with gaze to people with poses.")
    ] = False,
    network: Annotated[
        bool, typer.Option("--network", help="Also attack the best pairings with the network.")
    ] = False,
    mask: MaskFile = None,
    dmm: DmmFolder = None,
    seed: Seed = 0,
    seeds: Annotated[
        int, typer.Option(min=1, max=100, help="How often to deal the folds and draw the noise.")
    ] = 5,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
) -> None:
    """Measure what each mechanism hides and costs, and recommend a pairing."""
    from analysis.streams import USES
    from analysis.streams.audit.run import AuditOptions
    from analysis.streams.mechanisms.catalogue import WeightFiles
    from analysis.streams.reading import read_all
    from study.streams.audit import check_before_work, write_audit

    pool, uses = workers(jobs, scheduler), [use] if use else USES
    options = AuditOptions(
        uses=uses, enrol=enrol, network=network, seed=seed, seeds=seeds, workers=pool
    )
    weights = WeightFiles(mask, dmm)
    check_before_work(folder, weights, options)
    reading = _read_options(column, unit, rig, centimetres)
    _refresh(files, pool)
    recordings = read_all(files, reading, pool)
    findings = write_audit(
        recordings, folder, options, sources=files, weights=weights, chimeric=chimera
    )
    for note in findings.notes:
        out.print(f"Note: {note}")
    for sentence in findings.summary:
        out.print(sentence)
    pairings, following = findings.tables.get("pairings"), list[str | Path]()
    protected_uses = [] if pairings is None else list(pairings.query("best and protects")["use"])
    if protected_uses:
        following = ["streams", "privatize", *files, "--out", "private", "--audit", folder]
        following += ["--use", protected_uses[0], *(f"--column={pair}" for pair in column or ())]
        following += [f"--unit={pair}" for pair in unit or ()]
        following += ["--rig", rig] if rig else []
        following += ["--centimetres"] if centimetres else []
    simulated = " The data is simulated." if recordings.simulated else ""
    conclude(f"Wrote {folder / 'report.html'}.{simulated}", *following)


@command.command()
def privatize(
    files: Files,
    target: Annotated[Path, typer.Option("--out", metavar="PATH", help="A new file, or a folder.")],
    gaze: Annotated[
        str | None,
        typer.Option(
            metavar="MECHANISM",
            help="none, gaussian:sigma_deg=1, spatial:step_deg=2, temporal:period_s=0.1, "
            "smoothing:window_s=0.2, kaleido:epsilon=3 or bridge. Join several with +.",
        ),
    ] = None,
    body: Annotated[
        str | None,
        typer.Option(
            metavar="MECHANISM",
            help="none, gaussian:sigma_m=0.05, spatial:step_m=0.1, temporal:period_s=0.1, "
            "smoothing:window_s=0.5, ldp:epsilon=4, bridge, mask or dmm. Join several with +.",
        ),
    ] = None,
    k: Annotated[
        int | None,
        typer.Option(
            "--k", min=2, help="Give groups of at least K people the same synthetic recordings."
        ),
    ] = None,
    use: Annotated[Use | None, typer.Option(help="Take the mechanisms from the slider.")] = None,
    level: Annotated[
        float | None, typer.Option(min=0, max=100, help="The slider's level.", show_default="100")
    ] = None,
    audit: AuditFolder = None,
    mask: MaskFile = None,
    dmm: DmmFolder = None,
    column: Columns = None,
    unit: TimeUnit = None,
    rig: RigFile = None,
    centimetres: Centimetres = False,
    keep: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="A column to pass on though it would be left out."),
    ] = None,
    seed: Annotated[
        int | None,
        typer.Option(
            min=0,
            help="Repeatable noise, which whoever knows the seed can remove. "
            "Not for --k, kaleido or ldp.",
        ),
    ] = None,
    jobs: Jobs = None,
) -> None:
    """Write a privatised copy of files or of a dataset."""
    from analysis.streams.copies import privatize_all, write_k_same
    from analysis.streams.mechanisms.catalogue import WeightFiles, parse_mechanisms
    from analysis.streams.sdk import choose_mechanisms

    _refresh(files, workers(jobs))
    reading = _read_options(column, unit, rig, centimetres)
    refuse_target(target)
    if k is not None:
        if any(o is not None for o in (gaze, body, use, level, audit, mask, dmm, keep or None)):
            raise InputError(
                "--k replaces all that is personal, so it takes no mechanism, slider or --keep."
            )
        if seed is not None:
            raise InputError(
                "--k takes no seed, since whoever guesses it can tell the members of a group "
                "apart. Leave out --seed."
            )
        for sentence in write_k_same(files, target, k, reading):
            out.print(sentence)
        conclude(f"Wrote {target}. Its recordings are synthetic.")
        return
    if use or audit or level is not None:
        chosen = use or "casual", 100 if level is None else level
        mechanisms = choose_mechanisms(*chosen, audit, gaze, body, WeightFiles(mask, dmm))
    else:
        mechanisms = parse_mechanisms(gaze, body, WeightFiles(mask, dmm))
    if not mechanisms:
        raise InputError(
            "Choose the mechanisms with --gaze and --body, or give --use, --audit or --k."
        )
    notes = privatize_all(files, target, mechanisms, reading, keep or (), seed, workers(jobs))
    for note in notes:
        out.print(note)
    if any("left out" in note.casefold() for note in notes):
        out.print("--keep NAME adds a column.")
    _describe(mechanisms)
    if seed is not None:
        warn("Whoever knows or guesses the seed can remove the noise. Leave it out to share data.")
    conclude(f"Wrote {target}.")


def _describe(mechanisms: "dict[Kind, Mechanism]") -> None:
    for kind, mechanism in mechanisms.items():
        out.print(f"Mechanism for {kind}: {mechanism}")
        out.print(f"Its guarantee: {mechanism.guarantee() or 'none.'}")
        if mechanism.is_invertible:
            warn(f"Whoever knows the {kind} mechanism, {mechanism}, gets the raw stream back.")
        elif not mechanism.has("bridge"):
            out.print("Lost samples stay lost, and tell people apart. The stage bridge fills them.")


@command.command()
def train_mask(
    files: Files,
    target: Annotated[
        Path, typer.Option("--out", metavar="FILE", help="The file to write.")
    ] = Path("mask.npz"),
    steps: Annotated[
        int | None, typer.Option(min=1, max=10**6, help="Training steps.", show_default="400")
    ] = None,
    column: Columns = None,
    unit: TimeUnit = None,
    centimetres: Centimetres = False,
    seed: Seed = 0,
) -> None:
    """Train the motion mask on recordings of head and hands."""
    require("torch", "Training a motion mask")
    refuse_target(target)
    if target.exists():
        raise InputError(f"{target} exists, and is never overwritten. Choose another --out.")
    from functools import partial

    from rich.progress import track

    from analysis.streams.mechanisms import mask_training
    from analysis.streams.mechanisms.mask import TRAINING_STEPS, save_mask
    from analysis.streams.reading import read_all

    tracks = read_all(files, _read_options(column, unit, None, centimetres), workers(1)).tracks
    progress = partial(track, description="Training", console=err)
    save_mask(mask_training.train_mask(tracks, steps or TRAINING_STEPS, seed, progress), target)
    conclude(f"Wrote {target}. Keep it to yourself.", "streams", "audit", *files, "--mask", target)


@command.command()
def panel(study: StudyPath, audit: AuditFolder = None, dmm: DmmFolder = None) -> None:
    """Let a participant choose a use and a privacy level, with a live preview."""
    require("psychopy", "The panel")
    from study.streams.panel import privacy_panel

    choice = privacy_panel(study, audit, dmm)
    if choice is None:
        out.print("The panel was left without a choice.")
    else:
        conclude(f"Chosen: {choice.use} use at level {choice.level:g} ({choice.describe()}).")


def _refresh(files: list[Path], pool: "Workers") -> None:
    from study.exporting import refresh

    for folder in filter(Path.is_dir, files):
        refresh(folder, pool)


def _read_options(
    columns: list[str] | None, units: list[str] | None, rig: Path | None, centimetres: bool
) -> "ReadOptions":
    from analysis.streams.reading import ReadOptions
    from stimuli_tools.common.settings import load_toml
    from study.rig import Rig

    screen = load_toml(rig, Rig).screen if rig else None
    return ReadOptions.parse(columns or (), units or (), screen, centimetres)
