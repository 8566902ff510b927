//! JSON whose long lists are made only as they are written.

use std::collections::BTreeMap;
use std::io::{self, BufWriter, Write};

use serde::{Serialize, Serializer};
use serde_json::Value;

type Items<'a> = Box<dyn Iterator<Item = Json<'a>> + 'a>;

pub enum Json<'a> {
    Value(Value),
    Object(BTreeMap<String, Json<'a>>),
    List(Box<dyn Fn() -> Items<'a> + 'a>),
}

impl<'a> Json<'a> {
    /// The first `top` items.
    pub fn list<T, J: Into<Self>>(
        all: &'a [T],
        top: usize,
        item: impl Fn(&'a T) -> J + Copy + 'a,
    ) -> Self {
        Self::List(Box::new(move || Box::new(all.iter().take(top).map(move |at| item(at).into()))))
    }

    /// The fields of `small`, and more.
    pub fn object(small: Value, more: impl IntoIterator<Item = (&'static str, Self)>) -> Self {
        let Value::Object(small) = small else { return small.into() };
        let small = small.into_iter().map(|(name, value)| (name, value.into()));
        Self::Object(
            small.chain(more.into_iter().map(|(name, json)| (name.into(), json))).collect(),
        )
    }

    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        let mut out = BufWriter::new(out);
        serde_json::to_writer_pretty(&mut out, self)?;
        writeln!(out)?;
        out.flush()
    }
}

impl From<Value> for Json<'_> {
    fn from(value: Value) -> Self {
        Self::Value(value)
    }
}

impl Serialize for Json<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Value(value) => value.serialize(out),
            Self::Object(fields) => fields.serialize(out),
            Self::List(items) => out.collect_seq(items()),
        }
    }
}
