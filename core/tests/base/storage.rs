use testsift_core::digest::{Digest, Hasher};
use testsift_core::profile::{self, Profile};
use testsift_core::storage::{Arena, Interner};

#[test]
fn an_interner_in_dirty_memory_numbers_strings_until_it_is_full() {
    let mut memory = vec![0xa5; 20_000];
    let mut arena = Arena::new(&mut memory[1..], Profile::Mcu);
    let mut set = Interner::new(&mut arena, profile::NODES, profile::NODE_NAME_BYTES).unwrap();
    for round in 0..2 {
        for id in 0..256 {
            assert_eq!(set.intern(format!("n{id}").as_bytes()), Ok(id), "round {round}");
        }
    }
    assert_eq!(
        set.intern(b"one more").unwrap_err().to_string(),
        "the mcu profile has room for 256 graph nodes; appliance has 8192"
    );
    assert_eq!((set.find(b"n7"), set.find(b"one more")), (Some(7), None));
    assert_eq!(set.get(255), b"n255");
}

#[test]
fn scratch_memory_is_handed_back() {
    let mut memory = [0; 64];
    let mut arena = Arena::new(&mut memory, Profile::Mcu);
    assert!(arena.scratch().filled(64, 1u8).is_ok());
    assert!(arena.filled(40, 2u8).is_ok());
    assert_eq!(arena.filled(usize::MAX, 0u64).unwrap_err().larger_profile(), None);
    assert_eq!(arena.filled(40, 2u8).unwrap_err().table(), "bytes of working memory");
}

#[test]
fn digests_separate_domains_and_parts() {
    // printf 'd\0\2\0\0\0\0\0\0\0ab' | sha256sum
    let expected = "sha256:ca186380c260863f38b859ba48631fcadda0cc77758e686afa75742cc9dec7f2";
    let digest = Digest::of("d", &[b"ab"]);
    assert_eq!(digest.to_string(), expected);
    assert_eq!(Digest::parse(expected.as_bytes()), Some(digest));
    assert_eq!(Hasher::new("d").streamed(|sink| sink.put(b"ab")).finish(), digest);
    assert_ne!(Digest::of("d", &[b"a", b"b"]), digest);
    assert_ne!(Digest::of("e", &[b"ab"]), digest);
}
