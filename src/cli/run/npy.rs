//! NumPy's `.npy` files.

use std::io::{self, Write};

use npyz::{AutoSerialize, DType, Endianness, NpyHeader, Order, TypeChar, WriteOptions, WriterBuilder};

use super::element::{Array, Element, Kind};

/// Parses a `.npy` file. The array reuses the allocation of `bytes`.
pub fn read(mut bytes: Vec<u8>) -> Result<Array, String> {
    let mut file = &bytes[..];
    let header = NpyHeader::from_reader(&mut file).map_err(|error| format!("not a .npy file: {error}"))?;
    let DType::Plain(dtype) = header.dtype() else { return Err("its elements are not plain numbers".into()) };
    let (kind, size) = match (dtype.type_char(), dtype.size_field()) {
        (TypeChar::Int, size @ (1 | 2 | 4 | 8)) => (Kind::Signed, size),
        (TypeChar::Uint | TypeChar::Bool, size @ (1 | 2 | 4 | 8)) => (Kind::Unsigned, size),
        (TypeChar::Float, size @ (2 | 4 | 8)) => (Kind::Float, size),
        _ => return Err(format!("elements of type {dtype} are not supported")),
    };
    let shape = header.shape().to_vec();
    if header.order() == Order::Fortran && shape.len() > 1 {
        return Err("Fortran order is not supported; save numpy.ascontiguousarray of it".into());
    }
    if shape.iter().try_fold(size, |bytes, &extent| bytes.checked_mul(extent)) != Some(file.len() as u64) {
        return Err("its length is not what its shape says".into());
    }
    bytes.drain(..bytes.len() - file.len());
    if dtype.endianness() == Endianness::Big {
        bytes.chunks_mut(size as usize).for_each(<[u8]>::reverse);
    }
    Ok(Array { element: Element { kind, bytes: size as usize }, shape, bytes })
}

/// Writes a `.npy` file. NumPy has no bf16, so that type is saved as its bits.
pub fn write(array: &Array, out: &mut dyn Write) -> io::Result<()> {
    fn write_as<T: AutoSerialize, const BYTES: usize>(
        array: &Array,
        out: &mut dyn Write,
        read: fn([u8; BYTES]) -> T,
    ) -> io::Result<()> {
        let mut writer = WriteOptions::new().default_dtype().shape(&array.shape).writer(out).begin_nd()?;
        writer.extend(array.bytes.as_chunks().0.iter().map(|&bytes| read(bytes)))?;
        writer.finish()
    }
    match (array.element.kind, array.element.bytes) {
        (Kind::Signed, 1) => write_as(array, out, i8::from_le_bytes),
        (Kind::Signed, 2) => write_as(array, out, i16::from_le_bytes),
        (Kind::Signed, 4) => write_as(array, out, i32::from_le_bytes),
        (Kind::Signed, _) => write_as(array, out, i64::from_le_bytes),
        (Kind::Float, 2) => write_as(array, out, half::f16::from_le_bytes),
        (Kind::Float, 4) => write_as(array, out, f32::from_le_bytes),
        (Kind::Float, _) => write_as(array, out, f64::from_le_bytes),
        (_, 1) => write_as(array, out, u8::from_le_bytes),
        (_, 2) => write_as(array, out, u16::from_le_bytes),
        (_, 4) => write_as(array, out, u32::from_le_bytes),
        (_, _) => write_as(array, out, u64::from_le_bytes),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn files_read_back_and_short_ones_are_refused() {
        for name in ["i8", "u16", "f16", "i32", "f32", "u64", "f64"] {
            let array = Array { shape: vec![2, 2], ..Array::parse(Element::named(name).unwrap(), "1,2,3,4").unwrap() };
            let mut file = Vec::new();
            write(&array, &mut file).unwrap();
            assert_eq!(read(file.clone()).unwrap(), array);
            assert!((0..file.len()).all(|length| read(file[..length].to_vec()).is_err()));
        }
    }
}
