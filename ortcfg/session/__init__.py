"""`Session`: a Plan on the cffi back end."""
