"""The SQLite database: schemas, migrations, transactions, the model cache, export and import."""
