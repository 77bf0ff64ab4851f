// The verifier of release 0.1.0, which must accept every bundle that we issue.
import { createRequire } from "node:module";

export const { verifyBundle: verifyAsReleased } = createRequire(import.meta.url)(
  "../released/0.1.0/verifier.cjs",
);
