"""What every package needs: errors, settings, files, tables, tracker messages, workers."""
