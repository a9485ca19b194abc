// Stands in for a header that only host code needs.
