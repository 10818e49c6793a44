//! Sends records to a web service.
