//! The file, standard stream and in-memory connectors.

mod changed_output;
mod closed_output;
mod csv_dialects;
mod csv_reading;
mod file_sinks;
mod finished_jobs;
mod in_memory;
mod json_dialect;
mod json_reading;
mod json_values;
mod large_files;
mod live_files;
mod open_parts;
mod own_output;
mod own_process;
mod pipes;
mod programs;
mod properties;
mod resuming;
mod rotations;
mod support;
mod text_reading;
mod time_options;
mod timestamps;
mod watched_folders;
mod written_forms;
