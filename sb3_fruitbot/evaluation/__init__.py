"""Playing exact levels, and turning episodes into scores, videos and reports."""
