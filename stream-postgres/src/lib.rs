//! The PostgreSQL source and sink of stream-dsl.
