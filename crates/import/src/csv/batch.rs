//! The rows of one block of a file, on their way from the thread that splits them to the one that
//! converts them.

use super::Row;
use super::row::Sheet;
use super::split::Field;
use hsaprof_model::Result;

#[derive(Default)]
pub(super) struct Batch {
    pub text: Vec<u8>,
    rows: Vec<Outline>,
    /// Of each row, those that do not repeat the row before.
    fields: Vec<Field>,
}

struct Outline {
    /// Where in the text the row starts.
    at: usize,
    line: u64,
    repeated: usize,
}

impl Batch {
    /// The first row of a batch repeats nothing.
    pub fn push(&mut self, at: usize, line: u64, fields: &[Field], repeated: usize) {
        self.rows.push(Outline { at, line, repeated });
        self.fields.extend_from_slice(&fields[repeated..]);
    }

    /// Visits each row, and leaves the batch empty for another use.
    pub fn drain(
        &mut self,
        sheet: &Sheet,
        visit: &mut impl FnMut(&Row) -> Result<()>,
    ) -> Result<()> {
        let columns = sheet.header.names().len();
        let (mut fields, mut rest) = (Vec::new(), &self.fields[..]);
        for Outline { at, line, repeated } in self.rows.drain(..) {
            let own;
            (own, rest) = rest.split_at(columns - repeated);
            fields.truncate(repeated);
            fields.extend_from_slice(own);
            visit(&Row {
                sheet,
                record: &self.text[at..],
                fields: &fields,
                line,
                repeated,
            })?;
        }
        self.fields.clear();
        self.text.clear();
        Ok(())
    }
}
