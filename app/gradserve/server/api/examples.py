"""The examples on /docs. They tell one story, so that each can be tried after the one before."""

COLUMNS = {
    "area": [50, 60, 70, 80, 90, 100],
    "rooms": [2, 1, 3, 2, 4, 3],
    "rent": [805, 842, 1103, 1098, 1396, 1406],
}
CSV = "\n".join(",".join(map(str, row)) for row in [COLUMNS, *zip(*COLUMNS.values(), strict=True)])
ROW = {"area": 75, "rooms": 2}

TRAIN = {"name": "example", "target": "rent", "data": COLUMNS}
PROBLEM = {
    "title": "Not Found",
    "status": 404,
    "code": "model_not_found",
    "detail": "There is no model 'rent'. GET /models lists them.",
}

_JOB = {"created_at": "2027-01-02T09:30:00Z", "status": "ready", "progress": 1.0, "error": None}
_MODEL_ID = "m_5f0c2a9e41d7b3860c1f"
DATASET = {
    "id": "d_9b1e7c40a2f85d36e0aa",
    "name": "rents.csv",
    **_JOB,
    "rows": 6,
    "columns": [{"name": "area", "type": "number", "missing": 0, "min": 50, "max": 100}],
    "notes": [],
}
MODEL = {
    "id": _MODEL_ID,
    "name": "example",
    "version": 1,
    "dataset_id": DATASET["id"],
    **_JOB,
    "notes": [],
    "target": "rent",
    "features": ["area", "rooms"],
    "options": {"target": "rent", "name": "example"},
    "intercept": 95.6,
    "coefficients": {"area": 10.1, "rooms": 101.5},
}
QUEUED = {**MODEL, "status": "queued", "progress": 0, "intercept": None, "coefficients": None}
HISTORY = {
    "iteration": [0, 1, 2],
    "cost": [601_000.0, 37_600.0, 2_360.0],
    "gradient_norm": [1096.0, 274.0, 68.5],
    "step_size": [0, 0.95, 0.24],
}
EVENTS = (
    'event: progress\ndata: {"status":"training","progress":0.7}\n\n'
    'event: cost\ndata: {"iteration":0,"cost":601000.0}\n\n'
)
SUMMARY = {
    "terms": [{"term": "area", "estimate": 10.1, "std_error": 0.17, "t": 59.4, "p": 0.00001}],
    "level": 0.95,
    "standard_errors": "classical",
    "f_statistic": 5800.0,
    "f_p_value": 0.000004,
    "df_residual": 3,
    "notes": [],
}
NAME = {"name": "example", "version": 1, "model_id": _MODEL_ID, "pinned": False}
PREDICTION = {"prediction": 1057.6, "model_id": _MODEL_ID, "notes": []}
PREDICTIONS = {"predictions": [1057.6], "model_id": _MODEL_ID, "notes": []}
EVALUATION = {
    "model_id": _MODEL_ID,
    "rows": 6,
    "rmse": 3.7,
    "mae": 3.1,
    "r2": 0.9997,
    "level": 0.95,
    "interval_coverage": 1.0,
    "notes": [],
}
_STILL = {"drifted": False, "distance": 0.04, "blank": 0, "unseen": 0, "out_of_range": 0}
DRIFT = {
    "model_id": _MODEL_ID,
    "rows": 500,
    "drifted": ["area"],
    "features": {"area": {**_STILL, "drifted": True, "distance": 0.48}, "rooms": _STILL},
    "prediction": {**_STILL, "drifted": True, "distance": 0.41},
    "notes": [],
}
