//! The tags of one page, none of which may claim more bytes than the file has.

use std::fs::File;
use std::io::BufReader;

use tiff::Directory;
use tiff::decoder::Decoder;
use tiff::decoder::ifd::Value;
use tiff::tags::Tag;

use super::failure;
use crate::Error;
use crate::limits::MOST_HEADER_BYTES;

pub(super) struct Tags<'a> {
    pub(super) decoder: &'a mut Decoder<BufReader<File>>,
    pub(super) page: &'a Directory,
    pub(super) file_bytes: u64,
}

impl Tags<'_> {
    /// The values of a tag, or none if it is absent.
    pub(super) fn integers<T: TryFrom<u64>>(&mut self, tag: Tag) -> Result<Vec<T>, Error> {
        if self.count(tag)? == 0 {
            return Ok(Vec::new());
        }
        let values = self.decoder.read_directory_tags(self.page).find_tag_unsigned_vec(tag);
        Ok(values.map_err(failure)?.unwrap_or_default())
    }

    pub(super) fn integer<T: TryFrom<u64>>(&mut self, tag: Tag) -> Result<Option<T>, Error> {
        Ok(self.integers(tag)?.into_iter().next())
    }

    /// A width or a height, which must be there and not be zero.
    pub(super) fn side(&mut self, tag: Tag) -> Result<usize, Error> {
        let side = self.integer::<u32>(tag)?.filter(|&side| side > 0);
        side.map(|side| side as usize).ok_or_else(|| Error::Damaged(format!("it has no {tag:?}")))
    }

    pub(super) fn doubles(&mut self, tag: Tag) -> Result<Vec<f64>, Error> {
        if self.count(tag)? == 0 {
            return Ok(Vec::new());
        }
        let value = self.decoder.read_directory_tags(self.page).get_tag(tag);
        value.and_then(Value::into_f64_vec).map_err(failure)
    }

    /// The bytes of a tag that holds bytes or text.
    pub(super) fn bytes(&mut self, tag: Tag) -> Result<Vec<u8>, Error> {
        let mut bytes = vec![0; self.count(tag)?];
        let mut tags = self.decoder.read_directory_tags(self.page);
        tags.find_tag_bytes(tag, &mut bytes, 0).map_err(failure)?;
        Ok(bytes)
    }

    pub(super) fn text(&mut self, tag: Tag) -> Result<String, Error> {
        Ok(String::from_utf8_lossy(&self.bytes(tag)?).trim_end_matches('\0').to_owned())
    }

    fn count(&self, tag: Tag) -> Result<usize, Error> {
        let count = self.page.get(tag).map_or(0, |entry| entry.count());
        if count > self.file_bytes.min(MOST_HEADER_BYTES as u64) {
            return Err(Error::Damaged(format!("its tag {tag:?} claims {count} values")));
        }
        Ok(count as usize)
    }
}
