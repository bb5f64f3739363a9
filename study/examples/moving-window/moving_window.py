"""A sentence that is covered, but for a window around gaze."""

from protocols import Frame, RunningTrial, choose, fixate, register_task, show


def moving_window(trial: RunningTrial) -> None:
    def cover(frame: Frame) -> None:  # Called before every flip, with the newest gaze.
        from psychopy import visual

        if not frame.kept:
            size = frame.screen.width_px, 2 * frame.screen.px_per_deg
            frame.kept["bar"] = visual.Rect(frame.window, *size, fillColor="gray", units="pix")
        if frame.gaze_px:  # In a blink, the window stays where it was.
            frame.kept["x"], _ = frame.to_psychopy(frame.gaze_px)
        gap_px = trial.row["window_deg"] * frame.screen.px_per_deg if "x" in frame.kept else 0
        for side in (-1, 1):
            offset_px = side * (gap_px + frame.screen.width_px) / 2
            frame.kept["bar"].pos = frame.kept.get("x", 0) + offset_px, 0
            frame.kept["bar"].draw()

    style = {"font": "DejaVu Sans Mono", "size_deg": 0.5, "align": "left", "position_deg": (-9, 0)}
    fixate(trial, position_deg=(-9, 0))
    show(trial, text=trial.row["sentence"], keys=["space"], draw=cover, **style)
    if question := trial.row["question"]:
        choose(trial, question, ["Yes", "No"], name="comprehension", correct=trial.row["answer"])


register_task("moving_window", moving_window)
