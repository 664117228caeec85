"""The fast samplers. They work on the data's summary, and the check holds their draws to the plain model."""
