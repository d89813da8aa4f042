import { shareTempRoot, tempDir } from '../temp';
import { THRIFTY_NODE } from '../thrift';

/** Jest's workers, and all that they start, inherit what is set here. */
export default function setUp(): void {
  shareTempRoot();
  process.env.TEST_MODULE_CACHE = tempDir();
  process.env.NODE_OPTIONS = `${process.env.NODE_OPTIONS ?? ''} ${THRIFTY_NODE}`;
}
