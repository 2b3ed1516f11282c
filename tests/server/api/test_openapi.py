import schemathesis

from tests.soak.fuzzing import fuzz


def test_the_document_is_valid_openapi(api):
    assert schemathesis.openapi.from_dict(api.get("/openapi.json")).validate() is None


def test_generated_requests_get_no_500_and_no_answer_outside_the_document(tmp_path, postgres):
    assert fuzz(tmp_path, postgres.new_database(), count=100, seed=1)["by status"][200] > 10
