"""Tables of events or samples: Data Viewer's reports, other trackers' exports, and a user's own."""
