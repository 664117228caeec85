"""The conjugate posterior for a single scale, in the basis where one SVD has made it diagonal."""
