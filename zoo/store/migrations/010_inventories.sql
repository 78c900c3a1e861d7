-- What a build offers, by its own account. A build that was never asked has no row.
CREATE TABLE raw.inventories (
    build_id VARCHAR NOT NULL,
    operators MAP(VARCHAR, VARCHAR[]), -- those that each frontend converts
    passes VARCHAR[]
);
