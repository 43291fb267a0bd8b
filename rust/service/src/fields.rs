//! The fields of a serialized message: <https://protobuf.dev/programming-guides/encoding/>.

use memindex_core::{Error, Result};

pub enum Value<'a> {
    Varint(u64),
    Bytes(&'a [u8]),
    /// Of 32 or 64 bits, which no field of ours is.
    Fixed,
}

pub struct Field<'a> {
    pub number: u64,
    pub value: Value<'a>,
    /// The whole field, as it was sent.
    pub encoded: &'a [u8],
}

pub fn malformed() -> Error {
    Error::Argument("the request is not a valid protobuf message".into())
}

/// Take the first field off `message`, if any is left.
pub fn next_field<'a>(message: &mut &'a [u8]) -> Result<Option<Field<'a>>> {
    if message.is_empty() {
        return Ok(None);
    }
    let before = *message;
    let key = next_varint(message)?;
    let value = match key & 7 {
        0 => Value::Varint(next_varint(message)?),
        1 => next_bytes(message, 8).map(|_| Value::Fixed)?,
        2 => Value::Bytes(next_varint(message).and_then(|size| next_bytes(message, size))?),
        5 => next_bytes(message, 4).map(|_| Value::Fixed)?,
        _ => return Err(malformed()), // groups too, which proto3 does not have
    };
    if !(8..=u64::from(u32::MAX)).contains(&key) {
        return Err(malformed());
    }
    Ok(Some(Field { number: key >> 3, value, encoded: &before[..before.len() - message.len()] }))
}

#[inline]
pub fn next_varint(data: &mut &[u8]) -> Result<u64> {
    let mut value = 0;
    for (place, &byte) in data.iter().take(10).enumerate() {
        value |= u64::from(byte & 0x7f) << (7 * place);
        if byte < 0x80 {
            *data = &data[place + 1..];
            return Ok(value);
        }
    }
    Err(malformed())
}

fn next_bytes<'a>(data: &mut &'a [u8], size: u64) -> Result<&'a [u8]> {
    usize::try_from(size).ok().and_then(|size| data.split_off(..size)).ok_or_else(malformed)
}
