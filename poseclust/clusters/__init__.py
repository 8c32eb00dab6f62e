"""The clusters: their score, the moves that lower it, and the schedule of fields that they are born from."""
