"""What contributions say beside the weather and the calendar: where from, why, and what if."""
