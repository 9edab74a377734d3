//! The bytes of an input: one open file that any number of readers share, gzipped or not.

use std::{
    fs::File,
    io::{self, BufWriter, Read, Seek, SeekFrom},
    sync::{
        Arc, Mutex, PoisonError,
        atomic::{AtomicU64, Ordering},
    },
};

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;

use super::{FileFormat, Guess, Options};
use crate::{Error, Result, bail, error};

/// How much ASCII a quick guess reads before it takes a file for UTF-8.
const QUICK_ASCII_BYTES: usize = 4 << 20;
/// How much the detector sees from the first byte that isn't ASCII.
const DETECTED_BYTES: usize = 128 << 10;

#[derive(Debug, Clone)]
pub struct Source {
    file: Arc<Mutex<File>>,
    size: u64,
    gzipped: bool,
    bytes_read: Arc<AtomicU64>,
}

#[derive(Debug, Clone, Copy)]
pub struct Charset {
    pub encoding: &'static Encoding,
    /// Only ASCII was seen, and not the whole file.
    pub assumed: bool,
}

impl Source {
    pub fn new(file: File) -> Result<Self> {
        let size = file.metadata()?.len();
        let file = Arc::new(Mutex::new(file));
        let plain = Self { file, size, gzipped: false, bytes_read: Arc::default() };
        Ok(Self { gzipped: take(plain.at(0), 2)? == b"\x1f\x8b", ..plain })
    }

    /// The temporary file has no name, so it goes however the process ends.
    pub fn spool(mut reader: impl Read) -> Result<Self> {
        let mut copy = BufWriter::with_capacity(256 << 10, tempfile::tempfile()?);
        io::copy(&mut reader, &mut copy).map_err(read_failure)?;
        Self::new(copy.into_inner().map_err(io::IntoInnerError::into_error)?)
    }

    /// The same content, in a form that can be read out of order.
    pub fn unpacked(self) -> Result<Self> {
        if self.gzipped { Self::spool(self.bytes()) } else { Ok(self) }
    }

    /// The same file, with its own count of bytes read.
    pub fn metered(&self) -> Self {
        Self { bytes_read: Arc::default(), ..self.clone() }
    }

    pub fn size(&self) -> u64 {
        self.size
    }

    pub fn bytes_read(&self) -> u64 {
        self.bytes_read.load(Ordering::Relaxed).min(self.size)
    }

    /// The file as it is on disk, from `position`.
    pub fn at(&self, position: u64) -> Cursor {
        Cursor { source: self.clone(), position }
    }

    fn bytes(&self) -> Box<dyn Read> {
        if self.gzipped { Box::new(MultiGzDecoder::new(self.at(0))) } else { Box::new(self.at(0)) }
    }

    /// The content as UTF-8, without a byte order mark. Text that claims to be UTF-8 is unchecked.
    pub fn text(&self, encoding: &'static Encoding) -> impl Read + use<> {
        DecodeReaderBytesBuilder::new()
            .encoding((encoding != UTF_8).then_some(encoding))
            .utf8_passthru(true)
            .strip_bom(true)
            .build(self.bytes())
    }

    /// A binary format's signature counts for more than the format that the file is `named` as.
    pub fn format(&self, named: Option<FileFormat>) -> Result<FileFormat> {
        let start = take(self.bytes(), 4096)?;
        let signed = |signature: &[u8]| start.starts_with(signature) && start.contains(&0);
        if start.is_empty() {
            bail!(Invalid, "the file is empty");
        }
        if signed(b"\xd0\xcf\x11\xe0") {
            bail!(Invalid, "this is an .xls or password-protected workbook: save it as plain xlsx");
        }
        Ok(if signed(b"PAR1") {
            FileFormat::Parquet
        } else if signed(b"ARROW1") || signed(b"\xff\xff\xff\xff") {
            FileFormat::Arrow
        } else if signed(b"PK\x03\x04") {
            FileFormat::Xlsx
        } else if let Some(named) = named {
            named
        } else {
            let text = UTF_8.decode(&start).0;
            let marks: String = text.chars().filter(|c| !c.is_whitespace()).take(2).collect();
            let json = ["{\"", "{}", "[{", "[]"].contains(&marks.as_str());
            if json { FileFormat::Jsonl } else { FileFormat::Csv }
        })
    }

    pub fn charset(&self, options: &Options, guess: Guess) -> Result<Charset> {
        let known = |encoding: &'static Encoding| Charset { encoding, assumed: false };
        if let Some((encoding, _)) = Encoding::for_bom(&take(self.bytes(), 3)?) {
            return Ok(known(encoding));
        }
        if let Some(label) = &options.encoding {
            return Encoding::for_label_no_replacement(label.as_bytes()).map(known).ok_or_else(|| {
                error!(
                    Invalid,
                    "{label:?} is not an encoding: use one such as utf-8, utf-16le, windows-1252 \
                     or shift_jis"
                )
            });
        }
        let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
        let (mut bytes, mut ascii, mut detected) = (self.bytes(), 0, 0);
        while detected < DETECTED_BYTES {
            if guess == Guess::Quick && ascii >= QUICK_ASCII_BYTES {
                return Ok(Charset { encoding: UTF_8, assumed: true });
            }
            let piece = take(&mut bytes, 64 << 10)?;
            if detected == 0 && piece.is_ascii() {
                ascii += piece.len();
            } else {
                detector.feed(&piece, piece.is_empty());
                detected += piece.len();
            }
            if piece.is_empty() {
                break;
            }
        }
        Ok(known(if detected == 0 { UTF_8 } else { detector.guess(None, Utf8Detection::Allow) }))
    }
}

impl Charset {
    pub fn note(self) -> Option<String> {
        (self.encoding != UTF_8).then(|| format!("the encoding is {}", self.encoding.name()))
    }
}

/// The next `limit` bytes, or all that are left.
pub fn take(reader: impl Read, limit: usize) -> Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(limit.min(1 << 20));
    reader.take(limit as u64).read_to_end(&mut bytes).map_err(read_failure)?;
    Ok(bytes)
}

/// A damaged gzip stream is bad input, not a fault of the disk.
pub fn read_failure(cause: io::Error) -> Error {
    use io::ErrorKind::{InvalidData, InvalidInput, UnexpectedEof};
    match cause.kind() {
        InvalidData | InvalidInput | UnexpectedEof => {
            error!(Invalid, "the file is damaged or cut short: {cause}")
        }
        _ => cause.into(),
    }
}

/// A reader with its own position in the shared file.
pub struct Cursor {
    source: Source,
    position: u64,
}

impl Read for Cursor {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut file = self.source.file.lock().unwrap_or_else(PoisonError::into_inner);
        file.seek(SeekFrom::Start(self.position))?;
        let read = file.read(buffer)?;
        self.position += read as u64;
        self.source.bytes_read.fetch_add(read as u64, Ordering::Relaxed);
        Ok(read)
    }
}

impl Seek for Cursor {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let position = match to {
            SeekFrom::Start(position) => Some(position),
            SeekFrom::End(offset) => self.source.size.checked_add_signed(offset),
            SeekFrom::Current(offset) => self.position.checked_add_signed(offset),
        };
        self.position = position.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.position)
    }
}
