"""A made-up store of any size, for benchmarks. None of its figures was measured."""

from zoowatch.zoo.store.database import Store
from zoowatch.zoo.store.ingest import restate

PASSES = 100  # in each job

# One model in ten is always unsupported. Every fifth build breaks one in a hundred in some pass,
# and most of those are mended seven builds later.
_FILL = """
INSERT INTO raw.runs BY NAME
SELECT 'run' || b AS id, 'run zoo' AS command, 'bench' AS host, $models AS planned, 0 AS known,
    TIMESTAMP '2026-01-01' + b * INTERVAL 1 HOUR AS started_at,
    started_at + INTERVAL 9 MINUTE AS finished_at, b AS arrival
FROM range($builds) t(b);

INSERT INTO raw.commits SELECT sha1(b::TEXT), sha1((b - 1)::TEXT) FROM range($builds) t(b);

INSERT INTO raw.builds BY NAME
SELECT md5(b::TEXT) AS id, sha1(b::TEXT) AS commit, 'acme@git:' || commit AS label,
    'acme' AS compiler, 'git' AS kind, [sha1((b - 1)::TEXT)] AS parents, b + 1 AS depth,
    1000 + b AS pr, 'Change number ' || b AS subject, MAP {'numpy': '2.' || b // 40} AS packages,
    b AS arrival, strftime(TIMESTAMP '2026-01-01' + b * INTERVAL 1 HOUR, '%xT%X') AS date
FROM range($builds) t(b);

INSERT INTO raw.models BY NAME
SELECT md5('m' || m) AS id, ['Add', 'Op' || m % 100] AS operators, ['float32'] AS dtypes
FROM range($models) t(m);

CREATE TEMPORARY VIEW grid AS
SELECT *, md5(concat(m, ' ', b)) AS key, 5 + m % 100 * 5 AS breaks, CASE
    WHEN m % 10 = 9 THEN 'unsupported'
    WHEN b >= breaks AND (b < breaks + 7 OR m % 4 = 0) THEN 'ill-typed'
    ELSE 'pass' END AS outcome
FROM (SELECT n + 1 AS number, n // $models AS b, n % $models AS m
      FROM range($builds * $models) t(n));

INSERT INTO raw.jobs BY NAME
SELECT key, md5('p' || m) AS pairing, 'model_' || m AS model, md5('m' || m) AS model_id,
    ['onnx', 'tflite', 'torch'][m % 3 + 1] AS frontend, 'suite' || m % 4 AS suite,
    'acme@git:' || sha1(b::TEXT) AS build, md5(b::TEXT) AS build_id, 'default' AS pipeline,
    'llvm' AS target, 'run' || b AS run, b AS arrival
FROM grid;

INSERT INTO raw.attempts BY NAME
SELECT number, md5('a' || number) AS id, key AS job, 'run' || b AS run, 'made up' AS hardware,
    'bench' AS host,
    TIMESTAMP '2026-01-01' + b * INTERVAL 1 HOUR AS finished_at, outcome, 'compare' AS goal,
    CASE WHEN outcome != 'pass' THEN 'codegen' END AS stage,
    CASE WHEN outcome = 'ill-typed' THEN 'acme.Pass' || m % 50 END AS pass_name,
    CASE WHEN outcome != 'pass' THEN 'A made-up diagnostic about lv' || m END AS message,
    repeat(message || chr(10), 40) AS diagnostic, ['relax', 'tir'] AS checkers, [] AS faults,
    [{'name': s, 'wall_ms': 20 + random(), 'cpu_ms': 20 + random()}
     FOR s IN ['validate', 'import', 'transform', 'codegen', 'run', 'compare']] AS stages,
    [1 + random() / 10 FOR _ IN range(10)] AS latencies_ms, 3e8 + random() * 1e6 AS peak_memory
FROM grid;

INSERT INTO raw.pass_runs BY NAME
SELECT n // $passes + 1 AS attempt, n % $passes AS seq, 0 AS depth, 'acme.Pass' || seq % 50 AS name,
    'codegen' AS stage, seq + random() AS start_ms, random() AS wall_ms, random() AS self_cpu_ms,
    'ok' AS verdict, md5(concat(n // $passes % $models, ' ', seq // 4))[:16] AS fingerprint
FROM range($builds * $models * $passes) t(n);
"""


def synthetic_store(path, models, builds):
    script = _FILL
    for name, value in {"models": models, "builds": builds, "passes": PASSES}.items():
        script = script.replace(f"${name}", str(value))
    store = Store.create(path)
    with store.writing() as connection:
        connection.execute(script)
        restate(connection, 0)
    return store
