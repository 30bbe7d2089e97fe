//! From the pages of a file to a cube.

use std::collections::HashSet;
use std::fs::File;
use std::io::BufReader;
use std::path::Path;

use nnls_core::Columns;
use tiff::decoder::Decoder;
use tiff::tags::{ByteOrder, Tag};

use super::blocks::Page;
use super::tags::Tags;
use super::{GDAL_METADATA, bands, failure, geo};
use crate::geometry::entries;
use crate::limits::check_inflated;
use crate::raw::Endian;
use crate::{Contents, Dataset, Error, Format, Order, Values};

/// As many as a page can have bands.
const MOST_PAGES: usize = u16::MAX as usize;

/// Bits of `NewSubfileType`.
const OVERVIEW: u32 = 1;
const MASK: u32 = 4;

/// Reads the first page, or a stack of equal pages with one band each.
pub(crate) fn read(path: &Path) -> Result<Contents, Error> {
    let file = File::open(path)?;
    let file_bytes = file.metadata()?.len();
    let mut decoder = Decoder::new(BufReader::new(file)).map_err(failure)?;
    let endian = match decoder.byte_order() {
        ByteOrder::BigEndian => Endian::Big,
        ByteOrder::LittleEndian => Endian::Little,
    };
    let mut notes = Vec::new();
    let pages = pages(&mut decoder, file_bytes, endian, &mut notes)?;
    let data = cube(&pages, decoder.inner().get_mut(), file_bytes)?;

    // The buffer knows nothing of those reads, but every tag starts with a seek, which empties it.
    let page = decoder.read_directory(pages[0].pointer).map_err(failure)?;
    let mut tags = Tags { decoder: &mut decoder, page: &page, file_bytes };
    let count = data.shape().0;
    check_stack(&tags.text(Tag::ImageDescription)?, pages.len())?;
    let (labels, mut encoding) = bands::parse(&tags.text(GDAL_METADATA)?, count)?;
    let extra: Vec<u16> = tags.integers(Tag::ExtraSamples)?;
    let from_end = extra.iter().rev().position(|kind| matches!(kind, 1 | 2));
    encoding.alpha = encoding.alpha.or(from_end.and_then(|it| count.checked_sub(it + 1)));
    encoding.no_data = match tags.text(Tag::GdalNodata)?.trim() {
        "" => None,
        text => Some(bands::number("no-data value", text)?),
    };
    if page.contains(Tag::ColorMap) {
        notes.push("the values are indices into a palette".to_owned());
    }

    let data = data.with_labels(labels)?.with_georeference(geo::read(&mut tags)?);
    let mut contents = Contents::new(data, Format::Tiff);
    (contents.encoding, contents.notes) = (encoding, notes);
    Ok(contents)
}

/// The pages that make up the image. There is at least one.
fn pages(
    decoder: &mut Decoder<BufReader<File>>,
    file_bytes: u64,
    endian: Endian,
    notes: &mut Vec<String>,
) -> Result<Vec<Page>, Error> {
    let (mut pages, mut seen) = (Vec::<Page>::new(), HashSet::new());
    let (mut next, mut spent, mut masked) = (decoder.ifd_pointer(), 0, false);
    while let Some(pointer) = next {
        if seen.len() == MOST_PAGES {
            return Err(Error::Unsupported(format!("the file has over {MOST_PAGES} pages")));
        }
        let page = decoder.read_directory(pointer).map_err(failure)?;
        next = page.next();
        let mut tags = Tags { decoder, page: &page, file_bytes };
        let kind: u32 = tags.integer(Tag::NewSubfileType)?.unwrap_or(0);
        masked |= kind & MASK != 0;
        if kind & (OVERVIEW | MASK) == 0 {
            pages.push(Page::of(&mut tags, pointer, endian)?);
            spent += pages[pages.len() - 1].listed();
        }
        // Every tag and listed item takes a byte or more, unless pages share them to cost us time.
        spent += page.len();
        if !seen.insert(pointer) || spent as u64 > file_bytes {
            return Err(Error::Damaged("its pages overlap or form a loop".to_owned()));
        }
    }
    let Some(first) = pages.first() else {
        return Err(Error::Unsupported("the file holds only overviews or masks".to_owned()));
    };
    let count = pages.len();
    let alike = |page: &Page| (page.shape, page.sample) == (first.shape, first.sample);
    if count > 1 && first.shape[2] == 1 && pages.iter().all(alike) {
        notes.push(format!("the {count} pages are the bands"));
    } else if count > 1 {
        notes.push(format!("only the first of {count} pages is read"));
        pages.truncate(1);
    }
    if masked {
        notes.push("the file's internal mask is not applied".to_owned());
    }
    Ok(pages)
}

fn cube(pages: &[Page], file: &mut File, file_bytes: u64) -> Result<Dataset, Error> {
    let first = &pages[0];
    let shape = [first.shape[0], first.shape[1], first.shape[2] * pages.len()];
    let mut decoded = 0_u64;
    for page in pages {
        decoded = decoded.saturating_add(page.check(file_bytes)?);
    }
    check_inflated(decoded, file_bytes)?;

    let mut values = Values::zeros(first.sample.dtype, entries(&shape).unwrap_or(usize::MAX))?;
    let bytes = values.bytes_mut();
    let page_bytes = bytes.len() / pages.len();
    for (page, target) in pages.iter().zip(bytes.chunks_exact_mut(page_bytes)) {
        page.decode(file, target)?;
    }
    if let (Values::U16(bits), true) = (&values, first.sample.is_half()) {
        values = Values::F32(bits.iter().map(|&bits| half::f16::from_bits(bits).into()).collect());
    }
    if first.planar || pages.len() > 1 {
        Dataset::from_planes(values, shape)
    } else {
        Dataset::new(values, &shape, Order::C)
    }
}

/// ImageJ gives a very large stack the tags of its first page only.
fn check_stack(description: &str, pages: usize) -> Result<(), Error> {
    let images = description.lines().find_map(|line| line.strip_prefix("images=")?.parse().ok());
    match images {
        Some(images @ 2_usize..) if description.starts_with("ImageJ") && images > pages => {
            Err(Error::Unsupported(format!(
                "only {pages} of the {images} images in this ImageJ stack can be read as bands; \
                 save it as a BigTIFF of grey pages"
            )))
        }
        _ => Ok(()),
    }
}
