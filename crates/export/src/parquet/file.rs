//! Writes one table as one file, a row group at a time.

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use parquet::basic::{Compression, Encoding, LogicalType, Repetition, Type as Physical, ZstdLevel};
use parquet::data_type::{BoolType, ByteArray, ByteArrayType, DataType, DoubleType, Int64Type};
use parquet::errors::Result as ParquetResult;
use parquet::file::metadata::KeyValue;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::writer::{SerializedColumnWriter, SerializedFileWriter};
use parquet::schema::types::Type;
use rustc_hash::FxHashMap;

use crate::output::Output;
use hsaprof_model::{Context, InFile, Result};

pub(super) struct Table<'a> {
    pub name: &'static str,
    pub rows: usize,
    pub columns: Vec<(&'static str, Values<'a>)>,
}

/// Gives the value of a row, or `None` for NULL.
type Getter<'a, T> = Box<dyn Fn(usize) -> Option<T> + 'a>;

pub(super) enum Values<'a> {
    /// Stored as signed, which every engine has and can subtract.
    Integer(Getter<'a, u64>),
    /// Integers that rise, and so are stored as differences.
    Time(Getter<'a, u64>),
    Real(Getter<'a, f64>),
    Flag(Getter<'a, bool>),
    Text(Getter<'a, &'a str>),
}

pub(super) struct ParquetFile(SerializedFileWriter<Output>);

impl ParquetFile {
    /// It gets the columns of `table`, and none of its rows.
    pub(super) fn create(path: &Path, table: &Table, context: &Context) -> Result<Self> {
        start(Output::create(path, context)?, table)
            .map(Self)
            .in_file(path)
    }

    /// The rows of `table` become one row group.
    pub(super) fn add(&mut self, table: &Table) -> Result<()> {
        if table.rows == 0 {
            return Ok(());
        }
        write_group(&mut self.0, table).in_file(self.0.inner().path())
    }

    pub(super) fn close(
        mut self,
        metadata: impl Iterator<Item = (&'static str, String)>,
    ) -> Result<Output> {
        for (key, value) in metadata {
            self.0
                .append_key_value_metadata(KeyValue::new(key.into(), value));
        }
        let path = self.0.inner().path().to_owned();
        let mut output = self.0.into_inner().in_file(&path)?;
        output.close()?;
        Ok(output)
    }
}

fn start(output: Output, table: &Table) -> ParquetResult<SerializedFileWriter<Output>> {
    let mut properties = WriterProperties::builder()
        .set_compression(Compression::ZSTD(ZstdLevel::default()))
        .set_created_by(concat!("hsaprof version ", env!("CARGO_PKG_VERSION")).into())
        // The statistics of pages would stay in memory until the file ends.
        .set_statistics_enabled(EnabledStatistics::Chunk)
        .set_offset_index_disabled(true);
    let mut fields = Vec::new();
    for (name, values) in &table.columns {
        let (physical, logical) = match values {
            Values::Integer(_) | Values::Time(_) => (Physical::INT64, None),
            Values::Real(_) => (Physical::DOUBLE, None),
            Values::Flag(_) => (Physical::BOOLEAN, None),
            Values::Text(_) => (Physical::BYTE_ARRAY, Some(LogicalType::String)),
        };
        if let Values::Time(_) = values {
            properties = properties
                .set_column_dictionary_enabled((*name).into(), false)
                .set_column_encoding((*name).into(), Encoding::DELTA_BINARY_PACKED);
        }
        let field = Type::primitive_type_builder(name, physical)
            .with_repetition(Repetition::OPTIONAL)
            .with_logical_type(logical);
        fields.push(Arc::new(field.build()?));
    }
    let schema = Type::group_type_builder(table.name)
        .with_fields(fields)
        .build()?;
    SerializedFileWriter::new(output, schema.into(), properties.build().into())
}

fn write_group(file: &mut SerializedFileWriter<Output>, table: &Table) -> ParquetResult<()> {
    let mut group = file.next_row_group()?;
    for (_, values) in &table.columns {
        let column = group.next_column()?.expect("the schema has every column");
        write_column(column, values, 0..table.rows)?;
    }
    group.close().map(drop)
}

fn write_column(
    column: SerializedColumnWriter,
    values: &Values,
    rows: Range<usize>,
) -> ParquetResult<()> {
    match values {
        Values::Integer(get) | Values::Time(get) => {
            write_all::<Int64Type>(column, rows.map(|row| get(row).map(u64::cast_signed)))
        }
        Values::Real(get) => write_all::<DoubleType>(column, rows.map(get)),
        Values::Flag(get) => write_all::<BoolType>(column, rows.map(get)),
        Values::Text(get) => {
            // Most texts are interned, so their addresses tell them apart without reading them.
            let mut copies = FxHashMap::<_, ByteArray>::default();
            let mut shared = |text: &str| {
                let copy = copies.entry((text.as_ptr(), text.len()));
                copy.or_insert_with(|| text.into()).clone()
            };
            write_all::<ByteArrayType>(column, rows.map(|row| get(row).map(&mut shared)))
        }
    }
}

fn write_all<T: DataType>(
    mut column: SerializedColumnWriter,
    values: impl Iterator<Item = Option<T::T>>,
) -> ParquetResult<()> {
    let mut levels = Vec::new();
    let present = values.inspect(|value| levels.push(i16::from(value.is_some())));
    let present: Vec<_> = present.flatten().collect();
    column
        .typed::<T>()
        .write_batch(&present, Some(&levels), None)?;
    column.close()
}
