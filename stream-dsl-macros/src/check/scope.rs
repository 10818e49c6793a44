//! The `let` names of a job, and whether each is read.

use std::collections::HashMap;

use petgraph::graph::NodeIndex;
use proc_macro2::Ident;

use super::stream::{Stream, StreamKind};
use crate::ast::{Binding, Uses};
use crate::errors::Errors;

#[derive(Default)]
pub(super) struct Scope {
    variables: Vec<Variable>,
    /// Positions in `variables`, oldest first.
    by_name: HashMap<String, Vec<usize>>,
    /// Heads that no `let` of this job defines.
    outside_names: Vec<String>,
}

struct Variable {
    name: Ident,
    /// Nothing for a part of a larger pattern.
    stream: Option<Stream>,
    must_be_read: bool,
    uses: Uses,
}

impl Scope {
    pub fn bind(&mut self, binding: &Binding, stream: Stream, must_be_read: bool) {
        for name in &binding.shadows {
            let stream = (binding.name.as_ref() == Some(name)).then(|| stream.clone());
            self.by_name.entry(name.to_string()).or_default().push(self.variables.len());
            let must_be_read = must_be_read && stream.is_some();
            self.variables.push(Variable { name: name.clone(), stream, must_be_read, uses: Uses::default() });
        }
    }

    /// The stream that `name` stands for, if it is certain.
    pub fn read(&mut self, name: &Ident) -> Option<Stream> {
        self.mark_read(name);
        let Some(position) = self.resolve(name) else {
            self.outside_names.push(name.to_string());
            self.mention(name);
            return None;
        };
        self.variables[position].uses.reads += 1;
        self.variables[position].stream.clone()
    }

    /// Notes that every stream that `name` may stand for has a reader.
    pub fn mark_read(&mut self, name: &Ident) {
        for position in self.candidates(name) {
            self.variables[position].must_be_read = false;
        }
    }

    /// Counts a use of, and gives, every stream that `name` may stand for.
    pub fn mention(&mut self, name: &Ident) -> Vec<NodeIndex> {
        let candidates = self.candidates(name);
        let read = |position: usize| {
            self.variables[position].uses.mentions += 1;
            self.variables[position].stream.as_ref().map(|stream| stream.node)
        };
        candidates.into_iter().filter_map(read).collect()
    }

    fn candidates(&self, name: &Ident) -> Vec<usize> {
        match self.resolve(name) {
            Some(position) => vec![position],
            None => self.by_name.get(&name.to_string()).cloned().unwrap_or_default(),
        }
    }

    fn resolve(&self, name: &Ident) -> Option<usize> {
        let candidates = self.by_name.get(&name.to_string())?;
        candidates.iter().copied().rfind(|position| hygiene(&self.variables[*position].name) == hygiene(name))
    }

    /// Tells each of `bindings`, which are all that were bound and in that order, how its name was used.
    pub fn count_uses<'a>(&self, bindings: impl Iterator<Item = &'a mut Binding>) {
        let mut variables = self.variables.iter();
        for binding in bindings {
            let last = variables.by_ref().take(binding.shadows.len()).last();
            binding.uses = last.map(|variable| variable.uses).unwrap_or_default();
        }
    }

    /// Gives the nodes of the streams that nobody reads.
    pub fn report_unread(&self, errors: &mut Errors) -> Vec<NodeIndex> {
        let mut nodes = Vec::new();
        for Variable { name, stream, .. } in self.variables.iter().filter(|variable| variable.must_be_read) {
            let Some(stream) = stream else { continue };
            nodes.push(stream.node);
            // rustc reports a misspelt reader, and suggests this name.
            let text = name.to_string();
            if self.outside_names.iter().any(|other| strsim::damerau_levenshtein(other, &text) <= text.len() / 3) {
                continue;
            }
            if stream.kind == StreamKind::Sink {
                let way_out = format!("remove `let {name} =`: only a statement without `let` joins the job");
                errors.report(name, format!("the sink `{name}` would never run"), way_out);
            } else {
                let way_out = format!("lead it to a sink, as in `{name} |> print()`, or remove it");
                errors.report(name, format!("nothing reads the stream `{name}`"), way_out);
            }
        }
        nodes
    }
}

/// Inside `macro_rules!`, two variables may have one name. Only the `Debug` form of a span tells them apart.
pub(super) fn hygiene(name: &Ident) -> Option<String> {
    format!("{:?}", name.span()).split(' ').next().filter(|context| context.starts_with('#')).map(str::to_owned)
}
