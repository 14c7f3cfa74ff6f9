from tests.support.patience import patient_clients, patient_peers  # noqa: F401
