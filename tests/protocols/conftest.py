import os

# These need a process of their own, which test_real_pylink.py starts.
collect_ignore = [] if "GAZELAB_STAND_IN" in os.environ else ["on_pylink"]
