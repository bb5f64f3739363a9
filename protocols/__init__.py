"""What a participant goes through. These names are for a task that is written in Python."""

import lazy_loader

__all__ = [
    "Answer",
    "Frame",
    "RunningTrial",
    "blank",
    "choose",
    "feedback",
    "fixate",
    "rate",
    "register_task",
    "rehearse",
    "show",
    "type_text",
]

__getattr__, __dir__, _ = lazy_loader.attach(
    __name__,
    submod_attrs={
        "steps.answers": ["Answer"],
        "steps.frame": ["Frame"],
        "steps.functions": [
            "RunningTrial",
            "blank",
            "choose",
            "feedback",
            "fixate",
            "rate",
            "show",
            "type_text",
        ],
        "steps.rehearsal": ["rehearse"],
        "tasks.base": ["register_task"],
    },
)
