// Package store keeps a relay's directory: the source's binlog files, byte for byte, and what is needed to trust them after a crash.
//
//	format                    the version of this layout
//	lock                      held by the one relay that uses the directory
//	index                     the generations, and the size and checksum of each closed file
//	readers                   how far each reader has come
//	0001/binlog.000007        a file of the first generation
//	0001/binlog.000007.sums   its checksums, and the record of its last commit
//
// A generation is an unbroken run of one server's files. A failover or a gap begins another, because two servers use the same
// names for different files. Only the last file of the last generation is open. It grows by commits of whole transactions.
//
// # Invariants
//
//  1. A [View] shows only bytes that are synced, and its open file ends between two transactions.
//  2. An [EventReader] hands out no byte that it has not checked against a checksum of ours. A source's own checksums are optional.
//
// # Checksums
//
// A file's CRC-32 is noted after every 64 KiB, so each block can be checked by itself, in its place. The index or the commit record
// has the CRC of the whole, which checks the last block, and proves that a file which was fetched again is the same.
//
// # Commits
//
// A commit syncs the file and its record at the same time, so that it takes one sync's time. Either may reach the disk without the
// other. The records therefore take turns in two sectors, and [Open] takes the newest that the file bears out. Nothing of a commit
// is shown before both syncs have returned, so nothing that was served can be lost that way.
package store
