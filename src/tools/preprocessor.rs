//! The flags of clang and GCC that define macros, or say where headers are.

use std::ffi::OsStr;
use std::iter;
use std::os::unix::ffi::OsStrExt;

/// What a flag's value is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    Define,
    Undefine,
    /// A header to read before the source.
    Header,
    /// A folder that is searched in the order of the flags.
    Folder,
    SystemFolder,
    /// A folder that is searched at some other point.
    OtherFolder,
    /// A part of a folder's path, which the compiler completes.
    FolderPart,
    /// Something else that changes which headers are read, and that suits only one compiler.
    Setup,
    /// Words for a later stage of the compiler, which may be any of these flags.
    PassedOn,
    /// The word is none of these flags.
    Other,
}

/// A value is joined to its flag, with `=` if that starts with `--`, or else it is the next word.
const FLAGS: [(Role, &str); 9] = [
    (Role::Define, "-D --define-macro"),
    (Role::Undefine, "-U --undefine-macro"),
    (Role::Header, "-include --include -imacros --imacros"),
    (Role::Folder, "-I --include-directory"),
    (
        Role::SystemFolder,
        "-isystem -idirafter --include-directory-after",
    ),
    (Role::OtherFolder, "-iquote"),
    (
        Role::FolderPart,
        "-iprefix -iwithprefix -iwithprefixbefore --include-prefix --include-with-prefix \
         --include-with-prefix-after --include-with-prefix-before",
    ),
    (
        Role::Setup,
        "--sysroot -isysroot -iwithsysroot -resource-dir -isystem-after -c-isystem -cxx-isystem \
         -stdlib++-isystem -internal-isystem -internal-externc-isystem -imultilib -F -iframework \
         --embed-dir -ivfsoverlay -vfsoverlay -include-pch --config",
    ),
    (Role::PassedOn, "-Wp, -Xpreprocessor -Xclang"),
];

/// One flag of a command line, or any other word.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Flag<'a> {
    pub role: Role,
    /// Empty for [`Role::Other`].
    pub name: &'static str,
    /// The end of its last word. Empty if it is missing.
    pub value: &'a OsStr,
    word: &'a OsStr,
    next: Option<&'a OsStr>,
}

impl<'a> Flag<'a> {
    /// The flag that `word` begins. `next` is asked for its value, unless that is joined.
    pub fn read(word: &'a OsStr, next: impl FnOnce() -> Option<&'a OsStr>) -> Self {
        let names =
            (FLAGS.iter()).flat_map(|&(role, names)| names.split(' ').map(move |it| (role, it)));
        let matches = names.filter_map(|(role, name)| {
            let joined = match word.as_bytes().strip_prefix(name.as_bytes())? {
                [] if !name.ends_with(',') => None,
                rest if name.starts_with("--") => Some(rest.strip_prefix(b"=")?),
                rest => Some(rest),
            };
            Some((role, name, joined.map(OsStr::from_bytes)))
        });
        let longest = matches.max_by_key(|(_, name, _)| name.len());
        let (role, name, joined) = longest.unwrap_or((Role::Other, "", Some(word)));
        let next = joined.is_none().then(next).flatten();
        Self {
            role,
            name,
            value: joined.or(next).unwrap_or_default(),
            word,
            next,
        }
    }

    pub fn words(self) -> impl Iterator<Item = &'a OsStr> {
        iter::once(self.word).chain(self.next)
    }
}

/// The flags that the compiler itself reads.
pub(crate) fn flags<'a, W: AsRef<OsStr> + ?Sized + 'a>(
    words: impl IntoIterator<Item = &'a W>,
) -> impl Iterator<Item = Flag<'a>> {
    let mut words = words.into_iter().map(W::as_ref);
    iter::from_fn(move || Some(Flag::read(words.next()?, || words.next())))
}

/// The flags that it passes on. They come after its own, in an order that compilers differ on.
pub(crate) fn passed_on(words: &[impl AsRef<OsStr>]) -> impl Iterator<Item = Flag<'_>> {
    let passing = flags(words).filter(|it| it.role == Role::PassedOn);
    let inner = passing.flat_map(|Flag { name, value, .. }| {
        (value.as_bytes()).split(move |&byte| byte == b',' && name == "-Wp,")
    });
    flags(inner.map(OsStr::from_bytes)).map(|flag| match flag.role {
        Role::Folder => Flag {
            role: Role::OtherFolder,
            ..flag
        },
        _ => flag,
    })
}

/// All the flags that reach the preprocessor.
pub(crate) fn all_flags(words: &[impl AsRef<OsStr>]) -> impl Iterator<Item = Flag<'_>> {
    flags(words).chain(passed_on(words))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flag_is_known_in_every_spelling() {
        for (words, role) in [
            ("-Ia", Role::Folder),
            ("--include-directory a", Role::Folder),
            ("--include-directory-after=a", Role::SystemFolder),
            ("--include=a", Role::Header),
            ("-include-pch a", Role::Setup),
            ("-iwithprefixbeforea", Role::FolderPart),
            ("-Wp,-DX,-I,a", Role::OtherFolder),
            ("-Xclang -isystem -Xclang a", Role::SystemFolder),
        ] {
            let words = Vec::from_iter(words.split(' '));
            let last = all_flags(&words).last().unwrap();
            assert_eq!((last.role, last.value), (role, "a".as_ref()), "{words:?}");
        }
    }
}
