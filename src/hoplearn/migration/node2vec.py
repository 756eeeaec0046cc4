from hoplearn.migration.spectral import migrate_embedding

migrate = migrate_embedding
