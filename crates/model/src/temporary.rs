//! What the users of temporary files share: how values are spelt there, and the error.

use std::io;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_wincode::wincode::config::{Configuration, PREALLOCATION_SIZE_LIMIT_DISABLED};
use serde_wincode::wincode::int_encoding::{LittleEndian, VarInt};
use serde_wincode::wincode::len::BincodeLen;
use serde_wincode::{Deserializer, Serializer};

use crate::Error;

/// The error for a temporary file that could not be made, written or read back.
pub fn temporary_file_error(cause: io::Error) -> Error {
    let cause = match cause.kind() {
        io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => "the disk is full".into(),
        _ => cause.to_string(),
    };
    let advice = "set TMPDIR to a directory with more room";
    let cause = format!("cannot keep a temporary file here: {cause}; {advice}");
    Error::file(&std::env::temp_dir(), cause)
}

/// A number takes 1, 3, 5 or 9 bytes. Full widths would double the files, and a varint of seven bits
/// a byte is slow for timestamps.
type Encoding =
    Configuration<true, PREALLOCATION_SIZE_LIMIT_DISABLED, BincodeLen, LittleEndian, VarInt, u8>;

/// Appends `value` to `out`.
#[inline]
pub fn encode<T: Serialize + ?Sized>(value: &T, out: &mut Vec<u8>) -> io::Result<()> {
    let encoded = value.serialize(Serializer::<_, Encoding>::new(out));
    encoded.map_err(io::Error::other)
}

/// Takes the value that `bytes` starts with.
#[inline]
pub fn decode<T: DeserializeOwned>(bytes: &mut &[u8]) -> io::Result<T> {
    T::deserialize(Deserializer::<_, Encoding>::new(bytes)).map_err(io::Error::other)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_of_any_size_come_back_one_after_the_other() {
        let first = (vec![u64::MAX; 1 << 20], "x".repeat(17 << 20), Some(-1_i64));
        let mut encoded = Vec::new();
        encode(&first, &mut encoded).unwrap();
        encode(&f64::NAN, &mut encoded).unwrap();
        let rest = &mut &encoded[..];
        assert!(decode::<(Vec<u64>, String, Option<i64>)>(rest).unwrap() == first);
        assert!(decode::<f64>(rest).unwrap().is_nan());
        assert!(decode::<u8>(rest).is_err());
    }
}
