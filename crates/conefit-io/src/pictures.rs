//! A folder of images of one size, each a sample; or one image, whose pixels are the samples.

use std::cmp::Ordering;
use std::path::{Path, PathBuf};

use image::{DynamicImage, ImageError, ImageReader};

use crate::limits::{DEEPEST_NESTING, check_inflated, most_inflated};
use crate::{Contents, Dataset, Dtype, Encoding, Error, Format, Labels, Order, Values, tiff};

const EXTENSIONS: [&str; 10] =
    ["png", "jpg", "jpeg", "pgm", "ppm", "pbm", "pnm", "bmp", "tif", "tiff"];

/// The most files and subfolders that are looked at.
const MOST_ENTRIES: usize = 2_000_000;

pub(crate) fn is_picture(path: &Path) -> bool {
    EXTENSIONS.contains(&extension(path).as_str())
}

/// Reads one image as a cube, and a folder as a matrix.
pub(crate) fn read(path: &Path) -> Result<Contents, Error> {
    if path.is_dir() {
        return read_folder(path);
    }
    let Picture { mut shape, dtype, bytes, .. } = Picture::other(path)?;
    let mut values = Values::zeros(dtype, shape.iter().product())?;
    values.bytes_mut().copy_from_slice(&bytes);
    if let Some(grey) = grey(&values, shape[2]) {
        (values, shape[2]) = (grey, 1);
    }
    Ok(Contents::new(Dataset::new(values, &shape, Order::C)?, Format::Pictures))
}

/// Grey images with a palette, as all grey BMP files are, decode to three equal channels.
fn grey(values: &Values, channels: usize) -> Option<Values> {
    let (Values::U8(bytes), 3) = (values, channels) else { return None };
    let is_grey =
        bytes.as_chunks::<3>().0.iter().all(|pixel| pixel[0] == pixel[1] && pixel[1] == pixel[2]);
    is_grey.then(|| Values::U8(bytes.iter().step_by(3).copied().collect()))
}

/// Reads a matrix with a column per image, which holds its pixels row by row.
fn read_folder(folder: &Path) -> Result<Contents, Error> {
    let mut listing = Listing::default();
    listing.add(folder, "", 0)?;
    let Listing { mut files, bytes, others, .. } = listing;
    files.sort_by(|a, b| by_name(&a.0, &b.0));
    let Some((first_name, first_path)) = files.first() else {
        let reason = format!("the folder holds no image ending in .{}", EXTENSIONS.join(", ."));
        return Err(Error::Unsupported(reason));
    };

    let mut first = Picture::read(first_name, first_path)?;
    check_inflated((first.bytes.len() as u64).saturating_mul(files.len() as u64), bytes)?;
    let mut shape = [first.shape.iter().product::<usize>(), files.len()];
    let mut values = Values::zeros(first.dtype, shape[0].saturating_mul(shape[1]))?;
    let (start, rest) = values.bytes_mut().split_at_mut(first.bytes.len());
    start.copy_from_slice(&first.bytes);
    for ((name, path), column) in files[1..].iter().zip(rest.chunks_mut(start.len().max(1))) {
        let picture = Picture::read(name, path)?;
        if picture.describe() != first.describe() {
            return Err(Error::Unsupported(format!(
                "the images must be alike, but {first_name} is {} and {name} is {}",
                first.describe(),
                picture.describe()
            )));
        }
        column.copy_from_slice(&picture.bytes);
    }

    if let Some(grey) = grey(&values, first.shape[2]) {
        values = grey;
        (first.shape[2], shape[0]) = (1, shape[0] / 3);
    }

    let mut notes = vec![format!("each column is an image of {}, row by row", first.describe())];
    if others > 0 {
        notes.push(format!("files that are not images are skipped: {others}"));
    }
    let names = files.into_iter().map(|(name, _)| name).collect();
    let labels = Labels { samples: Some(names), ..Labels::default() };
    let data = Dataset::new(values, &shape, Order::F)?.with_labels(labels)?;
    let mut contents = Contents::new(data, Format::Pictures);
    contents.encoding = Encoding { no_data: first.no_data, ..Encoding::default() };
    contents.notes = notes;
    Ok(contents)
}

#[derive(Default)]
struct Listing {
    /// The name of each image within the folder, and its path.
    files: Vec<(String, PathBuf)>,
    bytes: u64,
    others: usize,
    seen: usize,
}

impl Listing {
    /// Hidden files are passed over, and links to folders are not followed.
    fn add(&mut self, folder: &Path, prefix: &str, depth: usize) -> Result<(), Error> {
        for entry in folder.read_dir()? {
            self.seen += 1;
            if depth > DEEPEST_NESTING || self.seen > MOST_ENTRIES {
                return Err(Error::Unsupported(format!(
                    "the folder has over {MOST_ENTRIES} entries or {DEEPEST_NESTING} levels"
                )));
            }
            let entry = entry?;
            let (path, name) = (entry.path(), entry.file_name().display().to_string());
            if name.starts_with('.') {
                continue;
            }
            let name = format!("{prefix}{name}");
            if entry.file_type()?.is_dir() {
                self.add(&path, &format!("{name}/"), depth + 1)?;
                continue;
            }
            if !is_picture(&path) {
                self.others += 1;
                continue;
            }
            match path.metadata().map_err(|error| within(&name, &error.into()))? {
                file if file.is_file() => {
                    self.bytes = self.bytes.saturating_add(file.len());
                    self.files.push((name, path));
                }
                _ => self.others += 1,
            }
        }
        Ok(())
    }
}

struct Picture {
    /// Height, width and channels.
    shape: [usize; 3],
    dtype: Dtype,
    no_data: Option<f64>,
    bytes: Vec<u8>,
}

impl Picture {
    fn read(name: &str, path: &Path) -> Result<Self, Error> {
        let is_tiff = extension(path).starts_with("tif");
        if is_tiff { Self::tiff(path) } else { Self::other(path) }.map_err(|it| within(name, &it))
    }

    fn tiff(path: &Path) -> Result<Self, Error> {
        let Contents { data, encoding, .. } = tiff::read(path)?;
        if encoding.gains.is_some() || encoding.offsets.is_some() {
            let reason = "a TIFF with a scale or an offset is only read on its own";
            return Err(Error::Unsupported(reason.to_owned()));
        }
        let mut bytes = Vec::new();
        data.write_samples(&mut bytes)?;
        let shape = data.array_shape().try_into().expect("a TIFF is a cube");
        Ok(Self { shape, dtype: data.dtype(), no_data: encoding.no_data, bytes })
    }

    fn other(path: &Path) -> Result<Self, Error> {
        let limit = most_inflated(path.metadata()?.len());
        let mut reader = ImageReader::open(path)?.with_guessed_format()?;
        let mut limits = image::Limits::no_limits();
        limits.max_alloc = Some(limit);
        reader.limits(limits);
        let picture = reader.decode().map_err(|error| match error {
            ImageError::Limits(_) => Error::Inflated { limit },
            ImageError::IoError(error) => error.into(),
            other => Error::Damaged(other.to_string()),
        })?;
        let (height, width) = (picture.height() as usize, picture.width() as usize);
        // Opacity is no measurement, and is dropped.
        let (channels, dtype, picture): (_, _, DynamicImage) = match picture.color() {
            it if it.bytes_per_pixel() == it.channel_count() && it.has_color() => {
                (3, Dtype::U8, picture.into_rgb8().into())
            }
            it if it.bytes_per_pixel() == it.channel_count() => {
                (1, Dtype::U8, picture.into_luma8().into())
            }
            it if it.has_color() => (3, Dtype::U16, picture.into_rgb16().into()),
            _ => (1, Dtype::U16, picture.into_luma16().into()),
        };
        let bytes = picture.into_bytes();
        Ok(Self { shape: [height, width, channels], dtype, no_data: None, bytes })
    }

    fn describe(&self) -> String {
        let sides = if self.shape[2] == 1 { &self.shape[..2] } else { &self.shape };
        let no_data = self.no_data.map(|it| format!(" with no-data {it}")).unwrap_or_default();
        format!("{} {}{no_data}", crate::geometry::dimensions(sides), self.dtype)
    }
}

fn within(name: &str, error: &Error) -> Error {
    Error::Unsupported(format!("{name}: {error}"))
}

fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

/// Runs of digits compare as numbers, so that `2.png` comes before `10.png`.
fn by_name(a: &str, b: &str) -> Ordering {
    fn runs(name: &str) -> impl Iterator<Item = (usize, &[u8])> {
        let runs = name.as_bytes().chunk_by(|a, b| a.is_ascii_digit() && b.is_ascii_digit());
        runs.map(|run| {
            let digits = &run[run.iter().take_while(|&&byte| byte == b'0').count()..];
            if run[0].is_ascii_digit() { (digits.len(), digits) } else { (usize::MAX, run) }
        })
    }
    runs(a).cmp(runs(b)).then_with(|| a.cmp(b))
}
