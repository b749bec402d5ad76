"""Where runs are kept and queried: DuckDB or ClickHouse."""
