//! Reads the fields of a message.

use stream_operators::BoxError;

/// What is left of a message.
pub(crate) struct Fields<'a>(pub &'a [u8]);

const CUT_SHORT: &str = "a message of PostgreSQL's protocol is cut short";

impl<'a> Fields<'a> {
    pub fn bytes(&mut self, length: usize) -> Result<&'a [u8], BoxError> {
        self.0.split_off(..length).ok_or_else(|| CUT_SHORT.into())
    }

    pub fn array<const N: usize>(&mut self) -> Result<[u8; N], BoxError> {
        Ok(self.bytes(N)?.try_into()?)
    }

    pub fn u8(&mut self) -> Result<u8, BoxError> {
        self.array().map(u8::from_be_bytes)
    }

    pub fn u16(&mut self) -> Result<u16, BoxError> {
        self.array().map(u16::from_be_bytes)
    }

    pub fn u32(&mut self) -> Result<u32, BoxError> {
        self.array().map(u32::from_be_bytes)
    }

    pub fn u64(&mut self) -> Result<u64, BoxError> {
        self.array().map(u64::from_be_bytes)
    }

    /// A text that ends with a zero byte.
    pub fn name(&mut self) -> Result<&'a str, BoxError> {
        let length = self.0.iter().position(|&byte| byte == 0).ok_or(CUT_SHORT)?;
        Ok(str::from_utf8(&self.bytes(length + 1)?[..length])?)
    }

    /// Bytes after their length, or NULL.
    pub fn cell(&mut self) -> Result<Option<&'a [u8]>, BoxError> {
        match self.u32()? {
            u32::MAX => Ok(None),
            length => self.bytes(length as usize).map(Some),
        }
    }

    /// A count and so many cells. Results, parameters and binary COPY all have this form.
    pub fn cells(&mut self) -> Result<Vec<Option<&'a [u8]>>, BoxError> {
        (0..self.u16()?).map(|_| self.cell()).collect()
    }

    /// The same for cells of text.
    pub fn texts(&mut self) -> Result<Vec<Option<&'a str>>, BoxError> {
        (0..self.u16()?).map(|_| Ok(self.cell()?.map(str::from_utf8).transpose()?)).collect()
    }
}
