import { createRoot } from 'react-dom/client';
import { OverFleet } from './over-fleet.jsx';
import { OverHub } from './over-hub.jsx';

createRoot(document.getElementById('app')).render(location.pathname === '/hub' ? <OverHub /> : <OverFleet />);
