"""`gazelab view`: a server on this computer, and the page in ``page/`` that it answers."""
