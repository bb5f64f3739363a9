"""Personalised differential privacy: each record has an ε of its own. Works on any table."""

import lazy_loader

__all__ = [
    "Answer",
    "Guarantee",
    "Heatmap",
    "PrivateModel",
    "advantage",
    "exponential_probabilities",
    "in_plain_words",
    "keep_probabilities",
    "level_to_epsilon",
    "private_heatmap",
    "private_mean",
    "private_query",
    "private_regression",
    "quantile_level",
    "register_mapping",
    "spent_epsilon",
    "train_private",
]

__getattr__, __dir__, _ = lazy_loader.attach(
    __name__,
    submod_attrs={
        "accounting": ["spent_epsilon"],
        "averages": ["Heatmap", "private_heatmap", "private_mean"],
        "budgets": ["quantile_level"],
        "exponential": ["exponential_probabilities"],
        "guarantee": ["Guarantee"],
        "learners": ["train_private"],
        "linear": ["PrivateModel"],
        "mappings": ["advantage", "in_plain_words", "level_to_epsilon", "register_mapping"],
        "queries": ["Answer", "private_query"],
        "regression": ["private_regression"],
        "sampling": ["keep_probabilities"],
    },
)
