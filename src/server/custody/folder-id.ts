// Tells a folder from a copy of it. The device and the path are left out, since a remounted volume changes them.
import { type BigIntStats, statSync } from "node:fs";
import { join } from "node:path";

interface FolderId {
  inode: string;
  /** Empty where the file system keeps none. It tells apart two folders that were given one inode in turn. */
  birth: string;
}

/** Without a birth time, Node gives 0 or the change time. */
export const idFromStats = ({ ino, birthtimeNs, ctimeNs }: BigIntStats): FolderId => ({
  inode: String(ino),
  birth: birthtimeNs === 0n || birthtimeNs === ctimeNs ? "" : String(birthtimeNs),
});

/** PostgreSQL changes this file at every start and checkpoint, but never replaces it. */
export const CONTROL_FILE = join("global", "pg_control");

/** tar and rsync keep a folder when they unpack an older copy over it, but they replace its control file. */
export function databaseFolderId(path: string): FolderId {
  const { inode, birth } = idFromStats(statSync(path, { bigint: true }));
  const control = statSync(join(path, CONTROL_FILE), { bigint: true, throwIfNoEntry: false });
  return { inode: `${inode}/${control?.ino}`, birth: birth && `${birth}/${control?.birthtimeNs}` };
}

/** Gives a function that says so once the path no longer leads to the folder that it leads to now. */
export function watchFolder(path: string): () => string | undefined {
  const first = idFromStats(statSync(path, { bigint: true }));
  return () => {
    const stats = statSync(path, { bigint: true, throwIfNoEntry: false });
    const now = stats && idFromStats(stats);
    const isSame = now?.inode === first.inode && (!now.birth || !first.birth || now.birth === first.birth);
    return isSame
      ? undefined
      : `${path} was moved, removed or replaced while the service was running, so the service has stopped. Start it again with DATA_DIR set to where the folder is now.`;
  };
}
