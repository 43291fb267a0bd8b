//! Reads the queries of a request of `proto/memindex/v1/index.proto` straight into one array.
//!
//! Python's protobuf would hold the GIL through several copies of a large request, which stops every
//! other call. It would also build all the queries, at some fifty times their size if they are
//! empty, before they could be counted. It is left the rest of the request, which is small.
//! `prost` was tried too. It copies each query again, which made repeated ids slower to read.

mod fields;

use fields::{Value, malformed, next_field, next_varint};
use memindex_core::{Error, Result, reserve};

/// The queries of a request, and its other fields.
#[derive(Default)]
pub struct Request<'a> {
    pub tokens: Vec<u32>,
    /// Query `i` is `tokens[offsets[i]..offsets[i + 1]]`, which is empty if the query is text.
    pub offsets: Vec<usize>,
    /// The queries that are text, each with its number.
    pub texts: Vec<(usize, &'a str)>,
    pub is_packed: bool,
    /// A serialized message of the same type.
    pub rest: Vec<u8>,
}

impl<'a> Request<'a> {
    /// Read a request that has `repeated Query queries = 2` and `PackedQueries packed = 3`.
    pub fn of_queries(mut message: &'a [u8], most: usize) -> Result<Self> {
        let mut request = Self { offsets: vec![0], ..Self::default() };
        let (mut tokens, mut lengths) = (Packed::default(), Packed::default());
        while let Some(field) = next_field(&mut message)? {
            match (field.number, field.value) {
                (2, Value::Bytes(query)) => {
                    check_number(request.offsets.len(), most)?;
                    request.add_query(query)?;
                }
                (3, Value::Bytes(mut packed)) => {
                    request.is_packed = true;
                    while let Some(field) = next_field(&mut packed)? {
                        match (field.number, field.value) {
                            (1, Value::Bytes(part)) => tokens.merge(part)?,
                            (2, Value::Bytes(part)) => lengths.merge(part)?,
                            _ => {}
                        }
                    }
                }
                _ => request.rest.extend(field.encoded),
            }
        }
        if request.is_packed {
            request.unpack(&tokens, &lengths, most)?;
        }
        Ok(request)
    }

    /// Read a `VerifyRequest`, whose one query is in its own fields.
    pub fn of_generation(mut message: &'a [u8]) -> Result<Self> {
        let (mut request, mut text, mut packed) = (Self::default(), "", Packed::default());
        while let Some(field) = next_field(&mut message)? {
            match (field.number, field.value) {
                (3, ids) => request.add_ids(ids)?,
                (4, Value::Bytes(bytes)) => text = utf8(bytes)?,
                (5, Value::Bytes(part)) => {
                    request.is_packed = true;
                    packed.merge(part)?;
                }
                _ => request.rest.extend(field.encoded),
            }
        }
        let forms = [!request.tokens.is_empty(), !text.is_empty(), request.is_packed];
        if forms.into_iter().filter(|&given| given).count() > 1 {
            return refuse("the generation has more than one of tokens, text and packed".into());
        }
        if request.is_packed {
            request.tokens = packed.values()?;
        } else if !text.is_empty() {
            request.texts.push((0, text));
        }
        request.offsets = vec![0, request.tokens.len()];
        Ok(request)
    }

    fn add_query(&mut self, mut query: &'a [u8]) -> Result<()> {
        let (number, start, mut text) = (self.offsets.len() - 1, self.tokens.len(), "");
        while let Some(field) = next_field(&mut query)? {
            match (field.number, field.value) {
                (1, ids) => self.add_ids(ids)?,
                (2, Value::Bytes(bytes)) => text = utf8(bytes)?,
                _ => {}
            }
        }
        if !text.is_empty() {
            if self.tokens.len() > start {
                return refuse(format!("query {number} has both tokens and text"));
            }
            self.texts.push((number, text));
        }
        self.offsets.push(self.tokens.len());
        Ok(())
    }

    /// A `repeated uint32` comes as single values or as runs of them.
    fn add_ids(&mut self, ids: Value<'_>) -> Result<()> {
        // Cast down, as protobuf would, a larger id could match.
        let mut add = |id| self.tokens.push(u32::try_from(id).unwrap_or(u32::MAX));
        match ids {
            Value::Varint(id) => add(id),
            Value::Bytes(mut run) => {
                while !run.is_empty() {
                    add(next_varint(&mut run)?);
                }
            }
            Value::Fixed => {}
        }
        Ok(())
    }

    fn unpack(&mut self, tokens: &Packed<'_>, lengths: &Packed<'_>, most: usize) -> Result<()> {
        if self.offsets.len() > 1 {
            return refuse("a request has queries or packed queries, not both".into());
        }
        check_number(lengths.count()?, most)?;
        let mut end = 0;
        for length in lengths.values()? {
            end += length as usize;
            self.offsets.push(end);
        }
        let count = tokens.count()?;
        if end != count {
            return refuse(format!(
                "the packed lengths add up to {end}, and there are {count} tokens"
            ));
        }
        self.tokens = tokens.values()?;
        Ok(())
    }
}

/// A `PackedIntegers`.
#[derive(Default)]
struct Packed<'a> {
    data: &'a [u8],
    width: u64,
}

impl<'a> Packed<'a> {
    /// A message may come in parts, of which later ones win.
    fn merge(&mut self, mut part: &'a [u8]) -> Result<()> {
        while let Some(field) = next_field(&mut part)? {
            match (field.number, field.value) {
                (1, Value::Bytes(data)) => self.data = data,
                (2, Value::Varint(width)) => self.width = width,
                _ => {}
            }
        }
        Ok(())
    }

    fn count(&self) -> Result<usize> {
        match (self.data.len(), self.width) {
            (0, _) => Ok(0),
            (size, width @ (1 | 2 | 4)) if size.is_multiple_of(width as usize) => {
                Ok(size / width as usize)
            }
            (size, width @ (1 | 2 | 4)) => {
                refuse(format!("{size} bytes are not a whole number of {width}-byte integers"))
            }
            (_, width) => {
                refuse(format!("packed integers have a width of 1, 2 or 4 bytes, not {width}"))
            }
        }
    }

    fn values(&self) -> Result<Vec<u32>> {
        let (mut values, data) = (Vec::new(), self.data);
        reserve(&mut values, self.count()?)?;
        match self.width {
            1 => values.extend(data.iter().map(|&byte| u32::from(byte))),
            2 => {
                values.extend(data.as_chunks().0.iter().map(|&b| u32::from(u16::from_le_bytes(b))))
            }
            _ => values.extend(data.as_chunks().0.iter().map(|&b| u32::from_le_bytes(b))),
        }
        Ok(values)
    }
}

fn check_number(queries: usize, most: usize) -> Result<()> {
    if queries > most {
        return refuse(format!("the request has more than the limit of {most} queries"));
    }
    Ok(())
}

fn utf8(bytes: &[u8]) -> Result<&str> {
    str::from_utf8(bytes).map_err(|_| malformed())
}

fn refuse<T>(reason: String) -> Result<T> {
    Err(Error::Argument(reason))
}
