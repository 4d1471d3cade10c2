"""The quality gate: from samples to the takes of the patient, or to a refusal with its cause."""
