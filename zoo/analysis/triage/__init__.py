"""What people have decided about failures, and which failures that excuses."""
