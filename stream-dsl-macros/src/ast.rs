//! A parsed job. The user's Rust stays as tokens, since rustc explains it better than a macro can.

use proc_macro2::{Ident, Span, TokenStream};

use crate::vocabulary::{self, Role, Row};

/// What the macro evaluates to.
#[derive(Clone, Copy, PartialEq)]
pub enum Product {
    /// `stream_job!`: a `Job` of all its sinks.
    Job,
    /// `stream!`: its last pipeline.
    Piece,
}

pub struct Statement {
    pub binding: Option<Binding>,
    pub pipeline: Pipeline,
}

pub struct Binding {
    /// From `let` or its attributes to `=`, both included.
    pub tokens: TokenStream,
    /// The variable, when the pattern is no more than that.
    pub name: Option<Ident>,
    /// Every name in the pattern.
    pub shadows: Vec<Ident>,
    /// How `name` is used. The checker counts this.
    pub uses: Uses,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub struct Uses {
    /// As the head of a pipeline.
    pub reads: usize,
    /// Inside Rust code.
    pub mentions: usize,
}

pub struct Pipeline {
    pub head: Head,
    /// Stages and options alike: each is a call of the builder method of its name.
    pub calls: Vec<Call>,
    /// A syntax error hides how the pipeline was meant to end.
    pub cut_short: bool,
}

pub enum Head {
    Source(Call),
    Name(Ident),
    Rust(TokenStream),
    /// Already reported.
    Missing,
}

pub struct Call {
    pub name: Ident,
    pub turbofish: TokenStream,
    pub parentheses: Span,
    pub arguments: Vec<Argument>,
    pub recovery: Recovery,
    pub doubt: Option<Doubt>,
}

/// What is wrong with a call unless its receiver has such a method, perhaps from a user's trait. Only rustc knows.
#[derive(Clone)]
pub struct Doubt {
    pub problem: String,
    pub way_out: String,
    pub receiver: Receiver,
    /// Whether the macro only lacks proof that the call is right.
    pub is_precaution: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Receiver {
    Stream,
    /// One that lacks its `source(..)`.
    Source,
}

/// How a call is expanded so that a mistake in it, already reported, causes no second error.
#[derive(Clone, Copy, PartialEq)]
pub enum Recovery {
    NotNeeded,
    /// The stream passes by unchanged, and later stages are still checked.
    Bypass,
    /// The type of the stream is unknown from here on.
    Untyped,
}

pub enum Argument {
    Rust(TokenStream),
    Stream(Pipeline),
    /// A closure whose body is a pipeline, as in `pipe(|words| words |> map(f))`.
    Closure {
        header: TokenStream,
        body: Pipeline,
    },
    Field(FieldPath),
    /// The key `(.a, .b)`.
    Fields(Span, Vec<FieldPath>),
    /// All arguments of `summarize`.
    Measures(Measures),
    /// Already reported.
    Unreadable(TokenStream),
}

pub struct FieldPath {
    pub span: Span,
    /// Such as `.user.id`, always with the first dot.
    pub tokens: TokenStream,
}

pub struct Measures {
    /// The struct that the results fill, as in `Stats { hits: count() }`, and the place of its braces.
    pub record: Option<(TokenStream, Span)>,
    pub list: Vec<Measure>,
}

pub struct Measure {
    pub field: Option<Ident>,
    pub row: &'static Row,
    /// The measure itself, and then each `.only(..)`.
    pub calls: Vec<Call>,
}

impl Measures {
    pub fn arguments(&self) -> impl Iterator<Item = &Argument> {
        self.list.iter().flat_map(|measure| &measure.calls).flat_map(|call| &call.arguments)
    }
}

impl Call {
    pub fn row(&self) -> Option<&'static Row> {
        vocabulary::row(&self.name.to_string())
    }

    pub fn role(&self) -> Option<Role> {
        self.row().map(|row| row.role)
    }

    pub fn is_option(&self) -> bool {
        self.role().is_some_and(Role::is_option)
    }
}

impl Head {
    pub fn span(&self) -> Span {
        match self {
            Head::Source(call) => call.name.span(),
            Head::Name(name) => name.span(),
            Head::Rust(code) => crate::tokens::first_span(code),
            Head::Missing => Span::call_site(),
        }
    }
}

impl Pipeline {
    /// Where the value of the pipeline comes from.
    pub fn end_span(&self) -> Span {
        self.calls.last().map_or_else(|| self.head.span(), |call| call.name.span())
    }

    /// Whether this is written as a stream, and not as a Rust expression that could be anything.
    pub fn has_stages(&self) -> bool {
        !self.calls.is_empty() || matches!(self.head, Head::Source(_))
    }
}
