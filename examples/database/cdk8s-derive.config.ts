import { defineConfig } from 'cdk8s-derive';
import { database } from './database';

export default defineConfig({ generators: [database] });
