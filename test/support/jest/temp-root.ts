export { shareTempRoot as default } from '../temp';
